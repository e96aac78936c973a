"""Several searches of the unit cube that take turns.

Each is a generator, which yields points, one a row, and is sent their losses. A loss is infinite where there is none.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

from evoflock.search.space.base import Array

T = TypeVar("T")
Search: TypeAlias = Generator[Array, Array, T]
