"""What a comparison's journal says: what was planned, what each strategy was, and how each run came out."""

from typing import Any

from evoflock.api.compare.cell import Cell, Repeat
from evoflock.api.compare.design import Design
from evoflock.api.compare.work import Terms, Work
from evoflock.api.spec import IN_MEMORY
from evoflock.search.errors import InputError
from evoflock.search.folder import RunFolder
from evoflock.search.journal import Record


class Ledger:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.journal = folder, folder.journal
        self.seed: int | None = next((header["seed"] for header in self.journal.read("run")), None)
        """The seed of the runs whose settings it holds."""
        self.terms = {k: Terms(*v) for plan in self.journal.read("plan") for k, v in plan["terms"].items()}
        self.cells = {(each["problem"], each["strategy"]): each for each in self.journal.read("cell")}
        self.outcomes = {tuple(each["key"]): each for each in self.journal.read("outcome")}

    def _check_cell(self, cell: Cell, before: Record, trust_objects: bool) -> None:
        old, new = before["identity"], cell.identity()
        changed = [
            key for key in old | new if old.get(key) != new.get(key) and IN_MEMORY not in (old.get(key), new.get(key))
        ]
        changed += [
            key
            for key, digest in cell.sources().items()
            if not trust_objects and before["sources"].get(key, digest) != digest
        ]
        if changed:
            raise InputError(
                f"{self.folder.path} holds runs of {cell.strategy} on {cell.problem}, but {', '.join(changed)} "
                "changed since. Give the strategy or problem a new label, or choose another --out."
            )
        limits = Work(*before["limits"])
        if cell.limits.budget_passes and not limits.budget_passes:
            spent = [
                each.get("passes", 0) for key, each in self.outcomes.items() if key[:2] == (cell.problem, cell.strategy)
            ]
            limits = Work(None, max(spent, default=0))
        if cell.limits.below(limits):
            raise InputError(
                f"The budget of {cell.strategy} on {cell.problem} is {cell.work}, but its runs have had {limits}. "
                "A budget can only rise: choose another --out."
            )

    def check(self, design: Design, trust_objects: bool) -> None:
        """Refuse to mix runs that were made with other settings, data or code."""
        if self.terms and not self.terms.keys() & {problem.label for problem in design.problems}:
            raise InputError(f"{self.folder.path} holds a comparison on {', '.join(self.terms)}. Choose another --out.")
        for cell in design.cells:
            if before := self.cells.get((cell.problem, cell.strategy)):
                self._check_cell(cell, before, trust_objects)

    def plan(self, design: Design) -> None:
        for cell in design.cells:
            names = {"problem": cell.problem, "strategy": cell.strategy}
            first = {
                "identity": cell.identity(),
                "sources": cell.sources(),
                "horizon": cell.work.evaluations(cell.sample),
            }
            before = self.cells.get((cell.problem, cell.strategy), {})
            record = {key: before.get(key, value) for key, value in first.items()} | names | {"limits": cell.limits}
            self.journal.append("cell", **record)
            self.cells[cell.problem, cell.strategy] = record
        runs = [(cell, repeat) for cell in design.cells for repeat in design.repeats]
        done = [found for run in runs if (found := self.finished(*run))]
        self.journal.append(
            "plan",
            terms={problem.label: problem.terms for problem in design.problems},
            runs=len(runs),
            reused=len(done),
            evaluations=sum(each["evaluations"] for each in done),
        )

    def horizon(self, cell: Cell) -> int:
        """That of the first start, so that runs which are added later follow the same schedules."""
        return int(self.cells[cell.problem, cell.strategy]["horizon"])

    def finished(self, cell: Cell, repeat: Repeat) -> Record | None:
        found = self.outcomes.get(cell.key(repeat))
        return found if found and found["status"] == "complete" and Work(*found["limits"]) == cell.limits else None

    def keep(self, cell: Cell, repeat: Repeat, **figures: Any) -> None:
        self.outcomes[cell.key(repeat)] = record = {"key": cell.key(repeat), "limits": cell.limits, **figures}
        self.journal.append("outcome", **record)
