"""The keys of `[data]` that say how a file is read. Each settles something that a file can leave open."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from evoflock.search.settings import Settings

EVERY_COLUMN = "*"
MISSING = ("", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n")
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#н/д")


def _listed(value: Any) -> list[str]:
    """One value or many, as text: on a command line, the name 2020 and the marker 0 arrive as numbers."""
    several = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return [str(each) for each in (value if several else [value])]


Names = Annotated[list[str], BeforeValidator(_listed)]


class ReadSettings(Settings):
    encoding: str | None = None
    separator: str | None = Field(default=None, pattern=r"^[\t -!#-~]$")
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None
    header_row: int | None = Field(default=None, ge=1)
    day_first: bool | None = None
    missing: dict[str, Names] = {}
    """More markers of a missing value, by column. A plain list is for every column."""
    not_missing: Names = []
    units: dict[str, str] = {}
    match_case: bool = False
    as_in_first_release: bool = Field(default=False, exclude=True)
    """Set by the migration of a run of format 1, and never saved: nothing is recognised that 0.1 did not know."""

    @field_validator("separator", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), value)

    @field_validator("missing", mode="before")
    @classmethod
    def _by_column(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {EVERY_COLUMN: value}

    def usual_markers(self) -> set[str]:
        """The words that mean a missing value in every column, in lower case."""
        return {*MISSING, *SPREADSHEET_ERRORS} - {word.lower() for word in self.not_missing}

    def saved(self) -> dict[str, Any]:
        """What a model keeps, as JSON values: the keys that say what cells mean, not how one file was saved."""
        return self.model_dump(include={"day_first", "missing", "not_missing", "units", "match_case"})
