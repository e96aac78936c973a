"""`evoflock list`."""


def command() -> None:
    """List the models, searches and strategies."""
    from evoflock.models import MODELS, SEARCHES
    from evoflock.strategies import STRATEGIES

    for title, registry in (("Models", MODELS), ("Searches", SEARCHES), ("Strategies", STRATEGIES)):
        print(f"{title}:")
        if registry is STRATEGIES:
            print(f"  {'auto':16}the default: chooses one of these from the space, the budget and the objectives")
        for name, entry in registry.entries.items():
            print(f"  {name:16}{entry.summary}")
