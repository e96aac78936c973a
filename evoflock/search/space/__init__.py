"""What a search may choose. A new kind of space is a file here and a line in this registry."""

from evoflock.search.registry import Listing, Registry

SPACES = Registry(
    "space",
    {
        "space": Listing("evoflock.search.space.named:Named", "named parameters"),
        "vector": Listing("evoflock.search.space.vector:Vector", "one vector of real numbers"),
        "bits": Listing("evoflock.search.space.bits:Bits", "an array of booleans"),
        "permutation": Listing("evoflock.search.space.permutation:Permutation", "an order of things"),
    },
)
"""By the table of a spec that describes each."""
