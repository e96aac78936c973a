"""How a run shows itself in a notebook. It brings no styles, which would leak into the notebook's own."""

from evoflock.report import front, parameters
from evoflock.report.facts import RunFacts
from evoflock.report.markup import join
from evoflock.report.page import paragraph
from evoflock.report.run_page import headline

SHOWN_TRIALS = 5


def summary(run: RunFacts) -> str:
    rows = front.on_front(run) if run.scores[1:] and run.result["best"] else run.ranking
    table = parameters.trial_table(run, rows[:SHOWN_TRIALS]) if run.named and len(rows) else None
    verdict = paragraph(run.result["verdict"]) if run.result["test"] else None
    return str(join([paragraph(headline(run)), verdict, table, paragraph(f"Run folder: {run.folder.path}")]))
