"""Charts as SVG that needs no style sheet, so that a saved one looks the same.

Importing matplotlib takes longer than a small search does, and every run writes a report.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from evoflock.report.axis import Axis, Scale, shortened
from evoflock.report.markup import tag
from evoflock.search.space.base import Array

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c", "#7f7f33", "#333333")
"""Okabe and Ito's colours, which colour-blind readers can tell apart, and then three more."""
BLUE, ORANGE, GREY, INK, GRID = COLOURS[0], COLOURS[1], "#98a1ab", "#2b3138", "#e8ebee"
WIDTH, WIDE, NARROW = 500, 1020, 326
"""A row of the page holds two, one or three charts of these widths."""
LETTER, ROW = 7.4, 26
"""The width of a letter and the height of a category, in pixels."""

Drawing = Callable[[Array, Array], str]
"""From places in pixels to the data of an SVG path."""


def _pairs(x: Array, y: Array) -> list[str]:
    return [f"{across:g} {down:g}" for across, down in zip(x.round(1).tolist(), y.round(1).tolist(), strict=True)]


def _through(x: Array, y: Array) -> str:
    """Of the points within one column of pixels, only the first and the last are kept."""
    moved = np.diff(x.round()) != 0
    kept = np.r_[True, moved] | np.r_[moved, True]
    return "M" + "L".join(_pairs(x[kept], y[kept])) + "h0"


def _dots(x: Array, y: Array) -> str:
    """A point is drawn once, however many share its pixel."""
    kept = np.unique(x.round() * 10_000 + y.round(), return_index=True)[1]
    return "M" + "h0M".join(_pairs(x[kept], y[kept])) + "h0"


def _segments(x: Array, y: Array) -> str:
    pairs = _pairs(x, y)
    return "".join(dict.fromkeys(f"M{start}L{end}" for start, end in zip(pairs[::2], pairs[1::2], strict=True)))


def _columns(*columns: ArrayLike) -> Array:
    """The columns as floats, without the rows in which one is missing."""
    table = np.array(np.broadcast_arrays(*(np.asarray(column, np.float64).ravel() for column in columns)))
    return table[:, np.isfinite(table).all(axis=0)]


def _stairs(x: Array, *heights: Array) -> list[Array]:
    return [np.repeat(x, 2)[1:], *(np.repeat(height, 2)[:-1] for height in heights)]


@dataclass(frozen=True)
class _Mark:
    x: Array
    y: Array
    drawing: Drawing
    style: dict[str, Any]
    label: str


class Chart:
    """Marks on two axes. Points that are not finite are left out, and a mark with a `label` joins the legend."""

    def __init__(self, x: Axis | str, y: Axis | str, width: int = WIDTH, height: int = 300) -> None:
        self.x, self.y = (Axis(axis) if isinstance(axis, str) else axis for axis in (x, y))
        self.width, self.height = width, ROW * len(self.y.categories) + 56 if self.y.categories else height
        self._marks: list[_Mark] = []
        self._rules: list[tuple[float | None, float | None]] = []

    def _add(self, x: Array, y: Array, drawing: Drawing, label: str = "", **style: Any) -> Self:
        if len(x):
            self._marks.append(_Mark(x, y, drawing, style, label))
        return self

    def _colour(self, chosen: str | None) -> str:
        return chosen or COLOURS[sum(bool(mark.label) for mark in self._marks) % len(COLOURS)]

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        label: str = "",
        *,
        band: tuple[ArrayLike, ArrayLike] | None = None,
        steps: bool = False,
        colour: str | None = None,
        thickness: float = 2,
        dashed: bool = False,
    ) -> Self:
        """`band` shades from a low to a high value at each x. With `steps`, each value holds until the next."""
        colour = self._colour(colour)
        if band is not None:
            at, low, high = _stairs(*_columns(x, *band)) if steps else _columns(x, *band)
            self.band(at, low, high, colour)
        at, heights = _stairs(*_columns(x, y)) if steps else _columns(x, y)
        dashes = "4 5" if dashed else None
        return self._add(at, heights, _through, label, stroke=colour, stroke_width=thickness, stroke_dasharray=dashes)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> Self:
        at, lows, highs = _columns(x, low, high)
        return self._add(np.r_[at, at[::-1]], np.r_[lows, highs[::-1]], _through, fill=colour, opacity=0.15)

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        label: str = "",
        *,
        colour: str | None = None,
        size: float = 6,
        faint: bool = False,
    ) -> Self:
        at, heights = _columns(x, y)
        opacity = 0.5 if faint else None
        return self._add(at, heights, _dots, label, stroke=self._colour(colour), stroke_width=size, opacity=opacity)

    def segments(
        self,
        x: tuple[ArrayLike, ArrayLike],
        y: tuple[ArrayLike, ArrayLike],
        *,
        colour: str = BLUE,
        thickness: float = 2,
    ) -> Self:
        """Straight lines, each from an x and a y to another: intervals, stems, or bars if they are thick."""
        ends = _columns(*x, *y)
        style = {"stroke": colour, "stroke_width": thickness, "stroke_linecap": "butt"}
        return self._add(ends[:2].T.ravel(), ends[2:].T.ravel(), _segments, "", **style)

    def rule(self, x: float | None = None, y: float | None = None) -> Self:
        """A dashed line across the whole chart, at an x or at a y."""
        self._rules.append((x, y))
        return self

    def _legend(self, left: float) -> tuple[list[Markup], int]:
        """Its entries and its height."""
        entries, across, down = [], left, 10
        for mark in self._marks:
            if label := shortened(mark.label):
                room = 34 + LETTER * len(label)
                if across > left and across + room > self.width + 14:
                    across, down = left, down + 18
                sample = f"M{across + 8:.1f} {down}h0" if mark.drawing is _dots else f"M{across:.1f} {down}h16"
                entries += [tag("path", d=sample, **mark.style), _text(label, across + 22, down + 4, "start")]
                across += room
        return entries, down + 4 if entries else 0

    def svg(self) -> Markup:
        rules = np.array(self._rules, np.float64).reshape(-1, 2)
        x = Scale(self.x, np.concatenate([rules[:, 0], *(mark.x for mark in self._marks)]))
        y = Scale(self.y, np.concatenate([rules[:, 1], *(mark.y for mark in self._marks)]))
        y_ticks = [(value, shortened(label)) for value, label in y.ticks(max(4, self.height // 55))]
        left = 12 + LETTER * max((len(label) for _, label in y_ticks), default=0) + 18 * bool(self.y.title)
        legend, raised = self._legend(left)
        frame = _Frame(x, y, left, self.width - 16, raised + 8, raised + self.height - 44)
        parts = [tag("rect", width="100%", height="100%", fill="#fff"), *frame.axes(y_ticks), *legend]
        for at, height in self._rules:
            path = f"M{frame.across(at):.1f} {frame.top}V{frame.bottom}" if at is not None else ""
            path += f"M{left:.1f} {frame.down(height):.1f}H{frame.right}" if height is not None else ""
            parts.append(tag("path", d=path, stroke=GREY, stroke_dasharray="4 4"))
        parts += [tag("path", d=m.drawing(frame.across(m.x), frame.down(m.y)), **m.style) for m in self._marks]
        return tag(
            "svg",
            *parts,
            viewBox=f"0 0 {self.width} {self.height + raised}",
            width=self.width,
            height=self.height + raised,
            role="img",
            aria_label=" against ".join(filter(None, [self.y.title, self.x.title])),
            fill="none",
            stroke_linecap="round",
            stroke_linejoin="round",
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
        )


def _text(text: str, x: float, y: float, anchor: str = "middle", **more: Any) -> Markup:
    return tag("text", text, x=float(x), y=float(y), text_anchor=anchor, fill=INK, **more)


@dataclass(frozen=True)
class _Frame:
    """The area that the marks are drawn in."""

    x: Scale
    y: Scale
    left: float
    right: float
    top: float
    bottom: float

    def across(self, values: Array | float) -> Array:
        return self.left + (self.right - self.left) * self.x.share(values)

    def down(self, values: Array | float) -> Array:
        share = self.y.share(values)
        return self.top + (self.bottom - self.top) * (share if self.y.axis.categories else 1 - share)

    def _x_ticks(self) -> list[tuple[float, str]]:
        room = self.right - self.left
        if times := self.x.axis.times:
            stride = -(-len(times) // max(1, int(room // (LETTER * max(map(len, times)) + 30))))
            return [(at, times[at]) for at in range(stride // 2, len(times) - stride // 3, stride)]
        ticks = self.x.ticks(max(4, int(room // 75)))
        if self.x.axis.categories:
            ticks = ticks[:: -(-len(ticks) * 36 // int(room))]
            return [(value, shortened(label, int(room / len(ticks) / (LETTER - 1.5)))) for value, label in ticks]
        return ticks[:: 1 + int(sum(LETTER * (len(label) + 1) for _, label in ticks) // room)]

    def axes(self, y_ticks: Sequence[tuple[float, str]]) -> Iterator[Markup]:
        grid = ""
        for value, label in self._x_ticks():
            grid += "" if self.x.axis.categories else f"M{self.across(value):.1f} {self.top}V{self.bottom}"
            yield _text(label, float(self.across(value)), self.bottom + 17)
        for value, label in y_ticks:
            grid += f"M{self.left:.1f} {self.down(value):.1f}H{self.right}"
            yield _text(label, self.left - 7, float(self.down(value)) + 4, "end")
        yield tag("path", d=grid or None, stroke=GRID)
        yield tag("path", d=f"M{self.left:.1f} {self.top}V{self.bottom}H{self.right}", stroke=GREY)
        yield _text(shortened(self.x.axis.title, 60), (self.left + self.right) / 2, self.bottom + 37)
        yield _text(shortened(self.y.axis.title, 40), -(self.top + self.bottom) / 2, 13, transform="rotate(-90)")


def intervals(
    labels: Sequence[str],
    values: ArrayLike,
    ends: tuple[ArrayLike, ArrayLike],
    axis: Axis | str,
    *,
    colours: Sequence[str] | None = None,
    width: int = WIDTH,
) -> Chart:
    """A row for each label: a dot at its value, on a line between its low and high `ends`."""
    chart = Chart(axis, Axis(categories=labels), width)
    table = np.array([values, *ends], np.float64)
    for row, (value, low, high) in enumerate(table.T):
        colour = colours[row] if colours else BLUE
        chart.segments((low, high), (row, row), colour=colour).points(value, row, colour=colour, size=9)
    return chart


def bars(labels: Sequence[str], values: ArrayLike, axis: Axis | str, *, width: int = WIDTH) -> Chart:
    rows = np.arange(len(labels))
    return Chart(axis, Axis(categories=labels), width).segments((0, values), (rows, rows), thickness=15)
