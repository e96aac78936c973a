"""What a comparison's journal says: what was planned, what each strategy was, and how each run came out."""

from typing import Any

from evoflock.api.compare.cell import Cell, Repeat
from evoflock.api.compare.design import Design
from evoflock.api.compare.work import Terms, Work
from evoflock.api.prepare import user_code
from evoflock.api.resuming import released
from evoflock.api.resuming.behaviour import Behaviour
from evoflock.api.resuming.reopen import changed_settings
from evoflock.search.errors import InputError
from evoflock.search.folder import RunFolder
from evoflock.search.journal import Record
from evoflock.search.usercode import Reference


class Ledger:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.journal = folder, folder.journal
        self.seed: int | None = next((header["seed"] for header in self.journal.read("run")), None)
        """The seed of the runs whose settings it holds."""
        self.terms = {k: Terms(*v) for plan in self.journal.read("plan") for k, v in plan["terms"].items()}
        self.cells = {(each["problem"], each["strategy"]): each for each in self.journal.read("cell")}
        self.changing = {name for each in self.journal.read("changing") for name in each["names"]}
        self.outcomes = {tuple(each["key"]): each for each in self.journal.read("outcome")}

    def _changed_code(self, cell: Cell, before: Record) -> list[str]:
        if "behaviour" not in before:
            code = user_code(cell.sample.spec)
            digests = {role: before["identity"].get(f"the {role} file") for role in code}
            scripts = [Reference(path, "") for path in cell.sample.plan.objective.files()]
            return released.changed_files({"code": digests, "identity": before["identity"]}, code, scripts)
        recorded, now = Behaviour(**before["behaviour"]), Behaviour.of(cell.sample)
        changed = recorded.changed_files(now) + recorded.changed_objects(now)
        return [name for name in changed if name not in self.changing]

    def _check_cell(self, cell: Cell, before: Record, same_code: bool) -> None:
        # Format 1 has digests of files here, and a default population is that of the first start.
        passed = {"the objective file", "the model file", "the strategy file"}
        passed |= set() if "population" in cell.settings["strategy"] else {"strategy.population"}
        changed = [key for key in changed_settings(before["identity"], cell.identity()) if key not in passed]
        if before.get("behaviour") is None:
            now = cell.identity()
            changed = [key for key in changed if released.with_lists(now.get(key)) != before["identity"].get(key)]
        changed += [] if same_code else self._changed_code(cell, before)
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

    def check(self, design: Design, same_code: bool) -> None:
        """Refuse to mix runs that were made with other settings, data or code."""
        if self.terms and not self.terms.keys() & {problem.label for problem in design.problems}:
            raise InputError(f"{self.folder.path} holds a comparison on {', '.join(self.terms)}. Choose another --out.")
        for cell in design.cells:
            if before := self.cells.get((cell.problem, cell.strategy)):
                self._check_cell(cell, before, same_code)

    def plan(self, design: Design) -> None:
        for cell in design.cells:
            names = {"problem": cell.problem, "strategy": cell.strategy}
            first = {"identity": cell.identity(), "horizon": cell.work.evaluations(cell.sample)}
            before = self.cells.get((cell.problem, cell.strategy), {})
            record = {key: before.get(key, value) for key, value in first.items()} | names | {"limits": cell.limits}
            record["behaviour"] = vars(Behaviour.of(cell.sample))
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

    def note_changes(self, design: Design) -> None:
        """What the runs themselves have changed of the user's values and files, such as a counter or a log."""
        for cell in design.cells:
            recorded, now = Behaviour(**self.cells[cell.problem, cell.strategy]["behaviour"]), Behaviour.of(cell.sample)
            if names := recorded.changed_by_trials(now):
                self.journal.append("changing", names=names)

    def first_strategy(self, cell: Cell) -> dict[str, int]:
        """As at the first start, so that runs which are added later follow the same schedules."""
        record = self.cells[cell.problem, cell.strategy]
        first = {"horizon": int(record["horizon"])}
        evolves = cell.sample.plan.recipe.kind.evolves
        return first | {"population": record["identity"]["strategy.population"]} if evolves else first

    def finished(self, cell: Cell, repeat: Repeat) -> Record | None:
        found = self.outcomes.get(cell.key(repeat))
        return found if found and found["status"] == "complete" and Work(*found["limits"]) == cell.limits else None

    def keep(self, cell: Cell, repeat: Repeat, **figures: Any) -> None:
        self.outcomes[cell.key(repeat)] = record = {"key": cell.key(repeat), "limits": cell.limits, **figures}
        self.journal.append("outcome", **record)
