"""The report's section on constraints."""

from markupsafe import Markup

from evoflock.report.facts import RunFacts
from evoflock.report.markup import counted
from evoflock.report.page import paragraph, section, table

SHOWN_CONSTRAINTS = 50


def constraints(run: RunFacts) -> Markup | None:
    given = [values for trial in run.trials if (values := trial.detail.get("constraints"))]
    if not given:
        return None
    of_the_winner: list[float] = next((run.trials[row].detail.get("constraints", []) for row in run.winner), [])
    rows = [
        [
            str(at + 1),
            sum(value > 0 for values in given for value in values[at : at + 1]),
            min(values[at] for values in given if at < len(values)),
            of_the_winner[at] if at < len(of_the_winner) else None,
        ]
        for at in range(min(SHOWN_CONSTRAINTS, max(map(len, given))))
    ]
    feasible = sum(max(values) <= 0 for values in given)
    said = f"{feasible:,} of {counted(len(given), 'trial')} kept every constraint, at 0 or below."
    return section(
        "Constraints", paragraph(said), table(["constraint", "trials that broke it", "lowest", "winner"], rows)
    )
