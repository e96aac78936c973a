"""The kinds of record in a journal. A field that an earlier format lacks has a default."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import time as now
from typing import Any, ClassVar, Self

import numpy as np

from evoflock.search.executor import Done
from evoflock.search.results import Detail, Results, Score, from_losses
from evoflock.search.space.base import Array, Values


class Record:
    kind: ClassVar[str]
    __match_args__: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind


@dataclass
class Header(Record, kind="run"):
    """The first record, of a run or of a comparison."""

    format: int
    scores: Sequence[Score] = ()
    parameters: list[str] | None = None
    identity: dict[str, Any] = field(default_factory=dict)
    """All that decides the trials, by setting."""
    code: dict[str, str] = field(default_factory=dict)
    """In format 1: a digest of each of the user's files, by its role."""
    comparison: bool = False
    seed: int | None = None
    """Of a comparison: that of the runs whose settings its journal holds."""
    earlier_looks: int = 0
    """At the same test rows, by the run that this one started from."""

    def __post_init__(self) -> None:
        self.scores = tuple(Score(*each) for each in self.scores)


@dataclass
class Begin(Record, kind="begin"):
    time: float = field(default_factory=now)


@dataclass
class End(Record, kind="end"):
    error: str | None
    time: float = field(default_factory=now)


@dataclass
class Limit(Record, kind="limit"):
    """Only the trials below this number count."""

    trials: float


@dataclass
class Asked(Record, kind="round"):
    round: int
    first: int
    params: Values | None
    """None where asking again is cheaper than keeping them."""


def _without_product(detail: Detail) -> dict[str, Any]:
    return {key: value for key, value in detail.items() if key != "product"}


def stored(results: Results, scores: Sequence[Score]) -> dict[str, Any]:
    """As the run folder holds them: with scores in their own directions."""
    table = from_losses(results.losses, scores)
    details = None if results.details is None else [_without_product(each) for each in results.details]
    return {"scores": table, "passes": results.passes, "details": details, "improved": results.improved}


def restored(fields: dict[str, Any], scores: Sequence[Score]) -> Results:
    return Results.of(scores, fields["scores"], fields["passes"], fields["details"], fields["improved"])


@dataclass
class Scored(Record, kind="scored"):
    """The results of one task, each of which is a row of the trials."""

    round: int | None
    trials: list[int]
    results: dict[str, Any]
    seconds: float
    worker: str
    time: float

    @classmethod
    def of(cls, round: int | None, trials: Array, results: Results, scores: Sequence[Score], done: Done) -> Self:
        return cls(round, trials.tolist(), stored(results, scores), done.seconds, done.worker, now())

    def restore(self, scores: Sequence[Score]) -> tuple[Array, Results]:
        return np.array(self.trials), restored(self.results, scores)


@dataclass
class Arrived(Scored, kind="arrived"):
    """Results on an island that are kept only so that a resume can skip them."""


@dataclass
class Rescored(Scored, kind="rescored"):
    """Further scores of a noisy search's leaders."""

    span: list[int] = field(default_factory=list)
    """The first trial of this rescoring, and how many it has. A resume with a higher budget makes another."""
    originals: list[int] = field(default_factory=list)
    """The trials whose points these are."""


@dataclass
class Generations(Record, kind="generations"):
    """A table with a row a generation: of one round on the driver, or of the islands in one task."""

    columns: list[str]
    rows: Array
    seconds: float
    worker: str = ""
    time: float | None = None
    round: int | None = None
    counted: int = 0
    """How many of the round's candidates the row covers."""


@dataclass
class Look(Record, kind="look"):
    """The test rows were scored, after so many evaluations."""

    evaluations: int


@dataclass
class Finished(Record, kind="finish"):
    evaluations: int
    summary: dict[str, Any]


@dataclass
class Behaviour(Record, kind="behaviour"):
    """Digests of the user's code, by the name of a file or of an object."""

    files: dict[str, str]
    objects: dict[str, str]
    in_memory: bool
    """Whether some code has no file, and so counts by its objects."""
    homes: dict[str, str]
    """The file of each object that has one."""


@dataclass
class Changing(Record, kind="changing"):
    """Files and objects that the trials themselves change, such as a log or a counter."""

    names: list[str]


@dataclass
class StudyState(Record, kind="study"):
    """What an Optuna study holds beside its finished trials."""

    user: Any
    system: Any
    waiting: list[dict[str, Any]]


@dataclass
class Early(Record, kind="early"):
    """A study's trial that ended before its turn, kept only so that it need not run again."""

    stretch: str
    trial: dict[str, Any]


@dataclass
class Planned(Record, kind="plan"):
    """A start of a comparison."""

    terms: dict[str, Any]
    runs: int
    reused: int
    evaluations: int


@dataclass
class Paired(Record, kind="cell"):
    """A strategy on a problem of a comparison, as it first started but with its latest limits."""

    problem: str
    strategy: str
    identity: dict[str, Any]
    horizon: int
    limits: Sequence[Any]
    behaviour: dict[str, Any] | None = None
    """None in format 1."""


@dataclass
class RunOutcome(Record, kind="outcome"):
    """How one run of a comparison came out."""

    key: Sequence[Any]
    limits: Sequence[Any]
    status: str
    error: str | None = None
    stopped: str | None = None
    evaluations: int | None = None
    passes: float | None = None
    seconds: float | None = None
    score: float | None = None
    test: float | None = None
    settled_epoch: float | None = None
    tests: dict[str, float] = field(default_factory=dict)
    baselines: dict[str, float] = field(default_factory=dict)
    curve: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Rows of evaluations, passes and the best score so far."""
