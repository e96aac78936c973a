"""What a comparison's journal says: what was planned, what each strategy was, and how each run came out."""

from dataclasses import replace
from typing import Any

from evoflock.api import migration as released
from evoflock.api.assembly.prepare import user_code
from evoflock.api.compare.pairing import Pairing, Repeat
from evoflock.api.compare.plan import ComparisonPlan
from evoflock.api.compare.work import Terms, Work
from evoflock.api.resuming.behaviour import (
    behaviour_of,
    changed_by_trials,
    changed_files,
    changed_objects,
)
from evoflock.api.resuming.reopen import changed_settings
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.records import Behaviour, Changing, Header, Paired, Planned, RunOutcome


class Ledger:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.journal = folder, folder.journal
        self.seed = next((header.seed for header in self.journal.read(Header)), None)
        """The seed of the runs whose settings it holds."""
        self.terms = {name: Terms(*each) for plan in self.journal.read(Planned) for name, each in plan.terms.items()}
        self.pairings = {(each.problem, each.strategy): each for each in self.journal.read(Paired)}
        self.changing = {name for each in self.journal.read(Changing) for name in each.names}
        self.outcomes = {tuple(each.key): each for each in self.journal.read(RunOutcome)}

    def _changed_code(self, pairing: Pairing, before: Paired) -> list[str]:
        if before.behaviour is None:
            code = user_code(pairing.sample.spec)
            digests = {role: digest for role in code if (digest := before.identity.get(f"the {role} file"))}
            scripts = [Reference(path, "") for path in pairing.sample.assembled.scripts]
            return released.changed_bytes(Header(1, identity=before.identity, code=digests), code, scripts)
        recorded, now = Behaviour(**before.behaviour), behaviour_of(pairing.sample)
        changed = changed_files(recorded, now) + changed_objects(recorded, now)
        return [name for name in changed if name not in self.changing]

    def _check_pairing(self, pairing: Pairing, before: Paired, same_code: bool) -> None:
        # Format 1 has digests of files here, and some defaults are those of the first start.
        passed = {"the objective file", "the model file", "the strategy file"}
        passed |= {f"strategy.{key}" for key in ("population", "history") if key not in pairing.settings["strategy"]}
        passed |= {f"training.{key}" for key in self.first_training(pairing)}
        changed = [key for key in changed_settings(before.identity, pairing.identity()) if key not in passed]
        if before.behaviour is None:
            now = pairing.identity()
            changed = [key for key in changed if released.with_lists(now.get(key)) != before.identity.get(key)]
        changed += [] if same_code else self._changed_code(pairing, before)
        if changed:
            raise InputError(
                f"{self.folder.path} holds runs of {pairing.strategy} on {pairing.problem}, but {', '.join(changed)} "
                "changed since. Give the strategy or problem a new label, or choose another --out."
            )
        limits = Work(*before.limits)
        if pairing.limits.budget_passes and not limits.budget_passes:
            spent = [
                each.passes or 0
                for key, each in self.outcomes.items()
                if key[:2] == (pairing.problem, pairing.strategy)
            ]
            limits = Work(None, max(spent, default=0))
        if pairing.limits.below(limits):
            raise InputError(
                f"The budget of {pairing.strategy} on {pairing.problem} is {pairing.work}, but its runs have had "
                f"{limits}. A budget can only rise: choose another --out."
            )

    def check(self, design: ComparisonPlan, same_code: bool) -> None:
        """Refuse to mix runs that were made with other settings, data or code."""
        if self.terms and not self.terms.keys() & {problem.label for problem in design.problems}:
            raise InputError(f"{self.folder.path} holds a comparison on {', '.join(self.terms)}. Choose another --out.")
        for pairing in design.pairings:
            if before := self.pairings.get((pairing.problem, pairing.strategy)):
                self._check_pairing(pairing, before, same_code)

    def plan(self, design: ComparisonPlan) -> None:
        for pairing in design.pairings:
            names, sample = (pairing.problem, pairing.strategy), pairing.sample
            first = self.pairings.get(names) or Paired(*names, pairing.identity(), pairing.work.evaluations(sample), ())
            self.pairings[names] = replace(first, limits=pairing.limits, behaviour=vars(behaviour_of(sample)))
            self.journal.append(self.pairings[names])
        runs = [(pairing, repeat) for pairing in design.pairings for repeat in design.repeats]
        done = [found for run in runs if (found := self.finished(*run))]
        terms = {problem.label: problem.terms for problem in design.problems}
        self.journal.append(Planned(terms, len(runs), len(done), sum(each.evaluations or 0 for each in done)))

    def note_changes(self, design: ComparisonPlan) -> None:
        """What the runs themselves have changed of the user's values and files, such as a counter or a log."""
        for pairing in design.pairings:
            recorded = self.pairings[pairing.problem, pairing.strategy].behaviour
            if recorded and (names := changed_by_trials(Behaviour(**recorded), behaviour_of(pairing.sample))):
                self.journal.append(Changing(names))

    def first_strategy(self, pairing: Pairing) -> dict[str, int]:
        """As at the first start, so that runs which are added later follow the same schedules."""
        record = self.pairings[pairing.problem, pairing.strategy]
        first = {"horizon": int(record.horizon)}
        first |= {"history": history} if (history := record.identity.get("strategy.history")) else {}
        evolves = pairing.sample.plan.recipe.kind.evolves
        return first | {"population": record.identity["strategy.population"]} if evolves else first

    def first_training(self, pairing: Pairing) -> dict[str, Any]:
        """The defaults of `[training]` with which a comparison of format 1 began."""
        identity = self.pairings[pairing.problem, pairing.strategy].identity
        if not (first := released.unwritten(identity)):
            return {}
        first |= {
            key.removeprefix("training."): value for key, value in identity.items() if key.startswith("training.")
        }
        return {key: value for key, value in first.items() if key not in pairing.settings["training"]}

    def finished(self, pairing: Pairing, repeat: Repeat) -> RunOutcome | None:
        found = self.outcomes.get(pairing.key(repeat))
        return found if found and found.status == "complete" and Work(*found.limits) == pairing.limits else None

    def keep(self, pairing: Pairing, repeat: Repeat, **figures: Any) -> None:
        self.outcomes[pairing.key(repeat)] = outcome = RunOutcome(pairing.key(repeat), pairing.limits, **figures)
        self.journal.append(outcome)
