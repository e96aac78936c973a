"""One HTML file that works offline, and the blocks that it is made of. Text is escaped, and None is left out."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from numbers import Real
from typing import Any

from markupsafe import Markup

from evoflock.report.chart import NARROW, WIDE, Chart
from evoflock.report.markup import join, number, tag


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / name).read_text(encoding="utf-8"))


def paragraph(*parts: Any) -> Markup:
    return tag("p", *parts)


def warning(text: str) -> Markup:
    return tag("p", text, class_="warning")


def unbroken(text: str) -> Markup:
    """Words that stay on one line."""
    return tag("span", text, class_="unbroken")


def bullets(lines: Iterable[str]) -> Markup:
    return tag("ul", *(tag("li", line) for line in lines))


def code(text: str) -> Markup:
    return tag("pre", text)


def folded(title: str, *blocks: Markup | None) -> Markup:
    """Blocks that show on a click."""
    return tag("details", tag("summary", title), *blocks)


def facts(named: Mapping[str, Any]) -> Markup:
    """A row of headline figures."""
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", number(value))) for name, value in named.items()))


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], *, bold: int | None = None) -> Markup:
    """Numbers are rounded and set to the right. `bold` is the index of a row."""
    rows = list(rows)
    kinds = ["number" if any(isinstance(row[at], Real) for row in rows) else None for at in range(len(columns))]

    def cells(name: str, values: Sequence[Any]) -> Markup:
        texts = (value if isinstance(value, str) else number(value) for value in values)
        return join(tag(name, text, class_=kind) for text, kind in zip(texts, kinds, strict=True))

    body = (tag("tr", cells("td", row), class_="bold" if at == bold else None) for at, row in enumerate(rows))
    return tag("div", tag("table", tag("thead", tag("tr", cells("th", columns))), tag("tbody", *body)), class_="table")


def figure(title: str, chart: Chart, caption: str = "") -> Markup:
    """A chart with buttons that save it. Figures that follow each other share a row."""
    buttons = (tag("button", kind, type="button", title=f"Save as {kind}") for kind in ("SVG", "PNG"))
    return tag(
        "figure",
        tag("div", tag("h3", title), *buttons),
        tag("p", chart.svg(), class_="chart"),
        tag("figcaption", caption) if caption else None,
        class_={WIDE: "wide", NARROW: "narrow"}.get(chart.width),
    )


def section(title: str, *blocks: Markup | None) -> Markup | None:
    """None, if it would be empty."""
    return tag("section", tag("h2", title), *blocks) if any(blocks) else None


def page(title: str, answer: str, *blocks: Markup | None) -> bytes:
    """The whole file. `answer` is the sentence that it leads with."""
    script = _asset("page.js") + _asset("trials.js")
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = Markup(
        '<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    ).format(policy)
    whole = tag(
        "html",
        tag("head", head, tag("title", title), tag("style", _asset("page.css"))),
        tag("body", tag("main", tag("header", title), tag("h1", answer), *blocks), tag("script", script)),
        lang="en",
    )
    return f"<!doctype html>\n{whole}\n".encode(errors="replace")
