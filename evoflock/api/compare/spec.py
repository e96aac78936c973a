"""A comparison's settings: those of a run, with lists of strategies, problems and seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from evoflock.api.assembly.assembled import lacks_objects
from evoflock.api.spec import Spec, anchored, collect, from_keywords
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.space.base import Space

MAX_SEEDS, MAX_STRATEGIES = 10_000, 50
SpecTable = dict[str, Any]


class ComparisonSpec(Spec):
    """What it shares with a run's spec applies to every run, unless an entry of a list says otherwise."""

    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] | None = None
    outer_folds: int | None = Field(None, ge=2, le=100)
    target_score: float | None = None
    label: str | None = None
    bbob: Any = None
    dimension: Any = None
    strategies: list[SpecTable] = Field(default_factory=list)
    problems: list[SpecTable] = Field(default_factory=list)
    paper: dict[str, Any] = Field(default_factory=dict)


OWN_KEYS = ComparisonSpec.model_fields.keys() - Spec.model_fields.keys()
PROBLEM_KEYS = {"label", "target_score", "bbob", "dimension"}
"""Its own keys that an entry of `[[problems]]` may have too."""


def is_comparison(settings: Mapping[str, Any]) -> bool:
    return any(settings.get(key) for key in ("strategies", "problems", "seeds", "bbob", "outer_folds"))


def name_of(given: Any) -> str:
    """A short name for a registered name, FILE.py:NAME, a function or a class."""
    reference = Reference.parse(given)
    if reference or isinstance(given, str):
        return reference.name if reference else str(given)
    return str(getattr(given, "__name__", type(given).__name__)).strip("<>")


def _variants(given: Any, base: Path) -> list[SpecTable]:
    if isinstance(given, str):
        given = [part.strip() for part in given.split(",") if part.strip()]
    found = []
    for each in given if isinstance(given, list | tuple) else [given]:
        entry = dict(each) if isinstance(each, Mapping) else {"name": each}
        found.append(
            entry | {key: str(to) for key in ("name", "model") if (to := Reference.parse(entry.get(key), base))}
        )
    return found


def _writable(settings: Mapping[str, Any]) -> SpecTable:
    """With its space as a file would have it, so that a resume need not be given it again."""
    found, space = dict(settings), settings.get("space")
    if isinstance(space, Space):
        found[space.table] = found.pop("space").to_spec()
    elif isinstance(space, Mapping):
        written = {name: each.to_spec() if hasattr(each, "to_spec") else each for name, each in space.items()}
        found["space"] = {name: space[name] if lacks_objects(each) else each for name, each in written.items()}
    return found


def _problem(given: Any, base: Path) -> SpecTable:
    if not isinstance(given, Mapping):
        raise InputError(f'A problem is a table such as {{model = "bp", data = "a.csv"}}, but one is {given!r}.')
    entry = dict(given)
    if isinstance(test_data := entry.get("test_data"), str):
        entry["test_data"] = base / Path(test_data).expanduser()
    return _writable(from_keywords(anchored(entry, base)))


def _split_off_names(settings: Mapping[str, Any]) -> tuple[SpecTable, Any]:
    """`strategy` may name several strategies. What else its table holds applies to all."""
    rest, given = dict(settings), settings.get("strategy")
    rest["strategy"] = dict(given) if isinstance(given, Mapping) else {"name": given}
    return rest, rest["strategy"].pop("name", None)


def _chosen(named: Sequence[SpecTable], listed: Sequence[SpecTable]) -> list[SpecTable]:
    """A name picks the listed variant that has it as its label, if there is one."""
    by_label = {each.get("label") or name_of(each.get("name")): each for each in reversed(listed)}
    return [
        by_label.get(each["name"], each) if len(each) == 1 and isinstance(each.get("name"), str) else each
        for each in named
    ]


def collect_comparison(spec: str | Path | Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> SpecTable:
    """A spec overridden by keywords, in the long form, with every path absolute."""
    base = Path(spec).expanduser().parent if isinstance(spec, str | Path) else Path()
    written, written_names = _split_off_names(collect(spec, {}))
    given, names = _split_off_names(keywords)
    settings = _writable(collect(written, given))
    where = {key: base if given.get(key) is None else Path() for key in ("strategies", "problems")}
    listed = _variants(settings.get("strategies") or written_names or [], where["strategies"])
    problems = settings.get("problems", [])
    return settings | {
        "strategies": [_writable(each) for each in (_chosen(_variants(names, Path()), listed) if names else listed)],
        "problems": [
            _problem(each, where["problems"])
            for each in (problems if isinstance(problems, list | tuple) else [problems])
        ],
    }
