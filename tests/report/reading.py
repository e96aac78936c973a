"""What a reader sees of a report."""

import json
from pathlib import Path

PHONE = 360


def look(browser, done):
    """The report's text, its first sentence and the titles of its figures. It must fit a phone."""
    text = browser.open(Path(getattr(done, "path", done), "report.html"))
    browser.resize(PHONE, 700)
    assert browser.evaluate("document.documentElement.scrollWidth") <= PHONE
    browser.resize(1100, 900)
    answer, *titles = browser.evaluate("[...document.querySelectorAll('h1, h3')].map(each => each.textContent)")
    return text, answer, titles


def labels(browser, title):
    """The text within one figure."""
    figure = f"[...document.querySelectorAll('h3')].find(h => h.textContent == {json.dumps(title)}).closest('figure')"
    return browser.evaluate(f"[...{figure}.querySelectorAll('text')].map(each => each.textContent)")


def cells(browser, selector):
    """The rows of a table's body."""
    rows = f"[...document.querySelectorAll({json.dumps(selector + ' tbody tr')})]"
    return browser.evaluate(f"{rows}.map(row => [...row.cells].map(cell => cell.textContent))")
