"""The `[data]` table of a model that takes one row an example."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evoflock.models.data.read.settings import Names, ReadSettings


class TableSettings(ReadSettings):
    path: Any = None
    sample: str | None = None
    target: Names = []
    task: Literal["auto", "classification", "binary", "multiclass", "regression"] = "auto"
    positive: str | bool | int | float | list[str | bool | int | float] | None = None
    features: Names = []
    drop: Names = []
    categorical: Names = []
    numeric: Names | None = None
    """Columns that hold amounts, though their spellings look like codes."""
    keep: Names | None = None
    """Features, though they look like identifiers or seem to give the outcome away."""
    group: Annotated[str | Literal[False] | None, BeforeValidator(lambda v: str(v) if type(v) is int else v)] = None
    """By default an identifier that repeats, if there is one."""
    duplicates: Literal["together", "apart"] = "together"
    test_size: float = Field(0.2, gt=0, lt=1)
    test_path: Any = None
    time: str | None = None
    """A column of dates or numbers, by which the latest rows are the test."""
    outer_folds: int | None = Field(None, ge=2, le=100)
    outer_fold: int | None = Field(None, ge=0)
    outliers: Literal["keep", "mean"] = "keep"
    keep_outliers: Names = []
    patient_groups: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _one_test_set(self) -> Self:
        if sum(each is not None for each in (self.outer_folds, self.test_path, self.time)) > 1:
            raise ValueError("time, outer_folds and test data each choose the test rows, so give only one")
        if (self.outer_folds, self.outer_fold) != (None, None) and self.outer_fold not in range(self.outer_folds or 0):
            raise ValueError("outer_folds and outer_fold go together, and outer_fold is from 0 to outer_folds - 1")
        return self
