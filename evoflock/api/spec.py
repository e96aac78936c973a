"""A run's settings: from a TOML file, from keywords, and back to a file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tomli_w
from pydantic import Field, create_model

from evoflock.cluster.settings import MAX_WORKERS, Workers
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.settings import Seconds, Settings
from evoflock.search.space import SPACES
from evoflock.search.space.base import Space

DATA_KEYWORDS = {"test_data": "test_path"} | {
    name: name
    for name in (
        "target",
        "features",
        "drop",
        "keep",
        "group",
        "positive",
        "task",
        "test_size",
        "time",
        "horizon",
        "known",
        "patient",
        "visit",
        "code",
    )
}
"""Keywords and options that stand for a key of the `[data]` table."""
PATHS = ("path", "test_path")
IN_MEMORY = "<python>"
"""What spec.toml says in place of a DataFrame or a Python object, which a resume must be given again."""

Direction = Literal["minimize", "maximize"]


_SPACE_TABLES: dict[str, Any] = {name: (dict[str, Any], Field(default_factory=dict)) for name in SPACES.entries}
if TYPE_CHECKING:
    _WithSpaces = Settings
else:
    _WithSpaces = create_model("_WithSpaces", __base__=Settings, **_SPACE_TABLES)


class Spec(_WithSpaces):
    """The top level, which has a table for each kind of space. Each table is checked by the package that owns it."""

    model: Any = None
    objective: Any = None
    command: str | list[str] | None = None
    search: str | None = None
    preset: Literal["paper"] | None = None
    direction: Direction | list[Direction] | dict[str, Direction] | None = None
    batch: bool | None = None
    noisy: bool | None = None
    workdir: str | None = None
    start: Any = None
    keep_trials: int = Field(3, ge=0)
    budget: int | None = Field(None, ge=1)
    budget_passes: float | None = Field(None, gt=0)
    timeout: Seconds | None = None
    stop_score: float | None = None
    stop_patience: int | None = Field(None, ge=1)
    trial_timeout: Seconds | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    schedule: Literal["rounds", "async"] = "rounds"
    workers: Workers = "auto"
    sized_for: int | None = Field(None, ge=1, le=MAX_WORKERS)
    address: str | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    data: dict[str, Any] = Field(default_factory=dict)
    strategy: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, Any] = Field(default_factory=dict)
    space: dict[str, Any] = Field(default_factory=dict)
    cluster: dict[str, Any] = Field(default_factory=dict)

    def plain(self) -> dict[str, Any]:
        """As spec.toml holds it."""
        tables = {name: _plain(value) for name, value in self}
        return {name: value for name, value in tables.items() if value is not None and value != {}}

    def to_toml(self) -> bytes:
        """Without the address: that cluster may be gone when the run is resumed."""
        return tomli_w.dumps(self.model_copy(update={"address": None}).plain()).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items() if part is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(part) for part in value]
    return value if value is None or isinstance(value, str | int | float) else IN_MEMORY


def anchored(settings: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """Settings in their long form, with every path made absolute from `base`."""
    long = dict(settings)
    for table, key in (("data", "path"), ("strategy", "name")):
        given = long.get(table, {})
        long[table] = dict(given) if isinstance(given, Mapping) else {key: given}
    for key in PATHS:
        if isinstance(path := long["data"].get(key), str | Path) and path != IN_MEMORY:
            long["data"][key] = str((base / Path(path).expanduser()).absolute())
    if isinstance(workdir := long.get("workdir", "" if long.get("command") else None), str | Path):
        long["workdir"] = str((base / Path(workdir).expanduser()).absolute())
    for holder, key in ((long, "objective"), (long, "model"), (long["strategy"], "name")):
        if reference := Reference.parse(holder.get(key), base):
            holder[key] = str(reference)
    return long


def read_spec(path: str | Path) -> dict[str, Any]:
    path = Path(path).expanduser()
    try:
        return anchored(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, table by table."""
    tables = {
        k: {**base[k], **v} for k, v in changes.items() if isinstance(v, Mapping) and isinstance(base.get(k), Mapping)
    }
    return {**base, **changes, **tables}


def from_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from the keywords of `ef.run`, which are also the options of `evoflock run`."""
    given = {key: value for key, value in keywords.items() if value is not None}
    data = {DATA_KEYWORDS[key]: given.pop(key) for key in DATA_KEYWORDS if key in given}
    training = {key: given.pop(key) for key in ("metric", "class_weight", "threshold") if key in given}
    return anchored(
        merged(anchored(given, Path()), {"data": data} | ({"training": training} if training else {})), Path()
    )


def space_table(space: Mapping[str, Any] | Space) -> dict[str, Any]:
    """The keyword for a space."""
    return {space.table: space.to_spec()} if isinstance(space, Space) else {"space": space}


def collect(spec: str | Path | Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A spec, from a file or a dict, overridden by keywords."""
    base = read_spec(spec) if isinstance(spec, str | Path) else anchored(spec or {}, Path())
    return merged(base, from_keywords(keywords))
