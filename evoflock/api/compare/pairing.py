"""One strategy on one problem, and its runs."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.compare.bbob import BBOB
from evoflock.api.compare.work import Work
from evoflock.api.spec import merged

RUNS = "runs"


@dataclass(frozen=True)
class Repeat:
    """All strategies are run on the same repeats, which pairs their results."""

    seed: int
    fold: int | None = None
    folds: int | None = None

    def applied_to(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        # It is the many runs that fill the workers.
        changes: dict[str, Any] = {"seed": self.seed, "sized_for": 1}
        if self.folds:
            changes["data"] = {"outer_folds": self.folds, "outer_fold": self.fold}
        if isinstance(function := settings.get("objective"), BBOB):
            changes["objective"] = replace(function, instance=1 + self.seed % 1_000_000)
        return merged(settings, changes)


def _folder_name(label: str) -> str:
    """Safe on any file system, and distinct for distinct labels."""
    plain = re.sub(r"[^a-z0-9_]+", "-", label.lower()).strip("-")[:40]
    return label if plain == label else f"{plain or 'x'}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"


@dataclass(frozen=True)
class Pairing:
    problem: str
    strategy: str
    settings: dict[str, Any]
    sample: Prepared
    """One of its runs, apart from the budget."""
    work: Work

    @property
    def limits(self) -> Work:
        return self.work.for_run(self.sample)

    def key(self, repeat: Repeat) -> tuple[str, str, int, int | None]:
        return self.problem, self.strategy, repeat.seed, repeat.fold

    def path(self, repeat: Repeat) -> Path:
        name = f"seed-{repeat.seed}" + ("" if repeat.fold is None else f"-fold-{repeat.fold}")
        return Path(RUNS, _folder_name(self.problem), _folder_name(self.strategy), name)

    def run_settings(self, repeat: Repeat, first: Mapping[str, Any]) -> dict[str, Any]:
        """`first` are the keys of `[strategy]` that the first start worked out from its budget."""
        settings = repeat.applied_to(self.settings) | self.limits._asdict()
        return settings | {"strategy": {**first, **settings["strategy"]}}

    def identity(self) -> dict[str, Any]:
        """All that decides its runs, apart from their seeds and budget, and the user's code."""
        found = self.sample.identity() | {"strategy.horizon": self.settings["strategy"].get("horizon")}
        return dict(json.loads(json.dumps(found)))
