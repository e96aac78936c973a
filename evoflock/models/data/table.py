"""A table with one row an example."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from evoflock.models.data import table_baselines
from evoflock.models.data.dataset import Baseline, Dataset, fingerprint
from evoflock.models.data.patient_groups import exception_weights
from evoflock.models.data.reader import Sheet, read_table
from evoflock.models.data.samples import SAMPLES, load_sample
from evoflock.models.data.table_encoder import MAX_LEVELS, TableEncoder, features_of
from evoflock.models.data.targets import encode_target, infer_target
from evoflock.models.task import Task
from evoflock.search.errors import InputError
from evoflock.search.settings import Settings
from evoflock.search.space import Array

MIN_ROWS = 20

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class TableSettings(Settings):
    path: Any = None
    sample: str | None = None
    target: Names = []
    task: Literal["auto", "classification", "binary", "multiclass", "regression"] = "auto"
    positive: str | bool | int | float | None = None
    features: Names = []
    drop: Names = []
    categorical: Names = []
    group: str | None = None
    test_size: float = Field(0.2, gt=0, lt=1)
    test_path: Any = None
    outliers: Literal["keep", "mean"] = "keep"
    keep_outliers: Names = []
    patient_groups: int = Field(0, ge=0)


class Table(Dataset):
    settings: TableSettings

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        settings = TableSettings.parse(table, "data")
        if settings.path is not None:
            return cls(settings, read_table(settings.path), seed)
        sample = settings.sample or sample
        sheet = Sheet(f"The built-in sample {sample}", load_sample(sample))
        target = settings.target or [SAMPLES[sample].target]
        data = cls(settings.model_copy(update={"sample": sample, "target": target}), sheet, seed)
        data.notes.insert(
            0, f"No data was given, so this run uses the built-in sample {sample} ({SAMPLES[sample].credit})."
        )
        return data

    def __init__(self, settings: TableSettings, sheet: Sheet, seed: int) -> None:
        self.settings, self.notes = settings, []
        if not settings.target:
            raise InputError(
                f"Name the column to predict with --target. {sheet.name} has: {', '.join(sheet.frame.columns[:30])}."
            )
        sheets = [sheet] if settings.test_path is None else [sheet, read_table(settings.test_path)]
        sheets = [self._with_targets(each) for each in sheets]
        first = sheets[0].frame
        if len(first) < MIN_ROWS:
            raise InputError(
                f"Too few rows: a search needs {MIN_ROWS} with a target, but {sheet.name} has {len(first)}."
            )
        self.task = Task([infer_target(first[name], settings.task, settings.positive) for name in settings.target])
        self.numeric, self.categorical = self._choose_features(sheets[0])
        self.frame = pd.concat([features_of(s, self.numeric, self.categorical) for s in sheets], ignore_index=True)
        self.truth = np.concatenate([
            np.column_stack([encode_target(t, s.frame[t.name], s.name) for t in self.task.targets]) for s in sheets
        ])  # fmt: skip
        self.groups = self._read_groups(sheets)
        rows = np.arange(len(self.frame))
        if len(sheets) == 1:
            self.development, self.test = self.hold_out(rows, settings.test_size, (seed, "test"))
        else:
            self.development, self.test = rows[: len(first)], rows[len(first) :]
        seen = self.frame.iloc[self.development]
        self.width = len(self.numeric) + sum(min(MAX_LEVELS, seen[name].nunique()) for name in self.categorical)
        self.fingerprint = fingerprint(self.frame, pd.DataFrame(self.truth), pd.DataFrame(self.groups))
        self._describe(sheet.name)

    def _with_targets(self, sheet: Sheet) -> Sheet:
        known = sheet.frame[[sheet.column(name) for name in self.settings.target]].notna().all(axis=1)
        if not known.any():
            raise InputError(f"Too few rows: {sheet.name} has none with a target.")
        if not known.all():
            self.notes.append(f"Left out {(~known).sum()} rows of {sheet.name} that have no target.")
        return Sheet(sheet.name, sheet.frame[known])

    def _choose_features(self, sheet: Sheet) -> tuple[list[str], list[str]]:
        settings, frame = self.settings, sheet.frame
        for name in [*settings.features, *settings.drop, *settings.categorical]:
            sheet.column(name)
        for name in set(settings.features) & set(settings.target):
            raise InputError(f'"{name}" is the target, so it cannot be one of the features.')
        unused = {*settings.target, *settings.drop, settings.group}
        names = [name for name in dict.fromkeys(settings.features or frame.columns) if name not in unused]
        if not names:
            raise InputError(f"{sheet.name} has no column left to predict from.")
        numeric = [n for n in names if pd.api.types.is_numeric_dtype(frame[n]) and n not in settings.categorical]
        return numeric, [name for name in names if name not in numeric]

    def _read_groups(self, sheets: list[Sheet]) -> Array | None:
        name = self.settings.group
        if name is None:
            return None
        columns = [sheet.frame[sheet.column(name)] for sheet in sheets]
        if any(column.isna().any() for column in columns):
            raise InputError(f'The group column "{name}" has empty cells. Every row needs a group.')
        if len(columns) > 1 and (shared := columns[1].isin(columns[0])).any():
            raise InputError(f'"{name}" is {columns[1][shared].iloc[0]} in both the training and the test data.')
        return np.asarray(pd.factorize(pd.concat(columns))[0])

    def _describe(self, name: str) -> None:
        missing = int(self.frame.isna().to_numpy().sum())
        self.summary = {
            "rows": len(self.frame),
            "development_rows": len(self.development),
            "test_rows": len(self.test),
            "task": self.task.kind,
            "numeric": self.numeric,
            "categorical": self.categorical,
            "missing_cells": missing,
        }
        self.notes.append(
            f"{name}: {len(self.development):,} rows to search on and {len(self.test):,} to test on; "
            f"{len(self.numeric)} numeric and {len(self.categorical)} categorical features; {missing:,} missing cells."
        )
        for target in self.task.targets:
            detail = f", {len(target.classes)} classes" if target.classes else ""
            if target.kind == "binary":
                detail = f", with {target.classes[1]} as the positive class"
            self.notes.append(f'Target "{target.name}": {target.kind}{detail}.')

    def raw(self, rows: Array) -> pd.DataFrame:
        return self.frame.iloc[rows]

    def encoder(self, rows: Array, encoding: Hashable) -> TableEncoder:
        settings = self.settings
        fenced = [name for name in self.numeric if settings.outliers == "mean" and name not in settings.keep_outliers]
        targets = self.truth[rows] if self.task.kind == "regression" else None
        return TableEncoder.fit(self.raw(rows), self.numeric, targets, str(encoding), fenced)

    def emphasis(self, rows: Array) -> Array | None:
        if not self.settings.patient_groups:
            return None
        inputs = self.encoder(rows, "standard").inputs(self.raw(rows))
        return exception_weights(inputs, self.task, self.truth[rows], self.settings.patient_groups)

    def baselines(self) -> dict[str, Baseline]:
        return {
            "linear": partial(table_baselines.linear, self),
            "boosting": partial(table_baselines.boosting, self),
        }
