"""A table with one row an example."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Dataset, Encoder, Split, fingerprint
from evoflock.models.data.read.limits import check_size
from evoflock.models.data.read.reader import read_like, read_table
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.table import grouping, second_file
from evoflock.models.data.table.by_time import places_in_time, split_by_time
from evoflock.models.data.table.codes import ask_about_case, code_columns, with_padded_classes
from evoflock.models.data.table.columns import choose, resolve
from evoflock.models.data.table.encoder import MAX_LEVELS, MAX_UNCODED, Coded, TableEncoder, commonest
from evoflock.models.data.table.events import event_of
from evoflock.models.data.table.identifiers import BY_VALUES
from evoflock.models.data.table.notes import about_features, about_left_out, about_target, counted, listed
from evoflock.models.data.table.novelty import SeenLabels, SeenNumbers
from evoflock.models.data.table.patient_groups import exception_weights
from evoflock.models.data.table.samples import SAMPLES, load_sample
from evoflock.models.data.table.screening import screen
from evoflock.models.data.table.settings import TableSettings
from evoflock.models.data.table.targets import encode_target, infer_target, which_event, worded
from evoflock.models.stack.network import Columns
from evoflock.models.task import PredictionTask
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

MIN_ROWS = 20


class Table(Dataset):
    """`frame` holds the features. Its index is each row's position in its own file or DataFrame."""

    settings: TableSettings

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        settings = TableSettings.parse(table, "data")
        if settings.path is not None:
            return cls(settings, read_table(settings.path, settings, settings.categorical), seed)
        sample = settings.sample or sample
        sheet = read_table(load_sample(sample), settings, settings.categorical, f"The built-in sample {sample}")
        target = settings.target or [SAMPLES[sample].target]
        data = cls(settings.model_copy(update={"sample": sample, "target": target}), sheet, seed)
        data.notes.insert(
            0, f"No data was given, so this run uses the built-in sample {sample} ({SAMPLES[sample].credit})."
        )
        return data

    def __init__(self, settings: TableSettings, sheet: Sheet, seed: int) -> None:
        if not settings.target:
            names = ", ".join(sheet.frame.columns[:30]) + ", ..." * (sheet.frame.shape[1] > 30)
            raise InputError(f"Name the column to predict with --target. {sheet.name} has: {names}.")
        self.settings, self.notes, self._without_target = settings, [], 0
        targets, labelled = resolve(sheet, settings.target), resolve(sheet, settings.categorical)
        codes = code_columns(sheet, self._open_to_codes(sheet, targets), settings)
        sheet = sheet.as_written(codes)
        roles = choose(sheet, targets, codes, settings)
        sheet, positions = self._with_targets(sheet, targets, MIN_ROWS)
        sheet, padded = with_padded_classes(sheet, targets, settings)
        self.task = PredictionTask(
            [infer_target(sheet, name, settings, name in (*labelled, *codes, *padded)) for name in targets]
        )
        self.features, self.group, self.left_out = roles.features, roles.group, roles.left_out
        self.identifiers = roles.identifiers
        self._need_features(sheet, self.numeric + self.categorical)
        self.frame, self.truth = self.features.of(sheet).set_axis(positions), self._truth_of(sheet)
        self.groups = self._groups_of(sheet, targets)
        self.fingerprint = fingerprint(self.frame, pd.DataFrame(self.truth), pd.DataFrame(self.groups))
        self.development, self.test = self._split(sheet, seed)
        ask_about_case(sheet.rows(self.development), self.features.text, self.truth[self.development, 0], settings)
        seen = self._drop_constants(sheet)
        self.task = self.task.within_bounds_of(self.truth[self.development])
        self.giveaways = self._screen(sheet, seen)
        self.other_readings = list(self._other_readings(codes))
        if settings.test_path is not None:
            self._add_test_data(sheet, targets)
        self.levels = {name: seen[name].nunique() for name in self.categorical}
        self.many_levels = [name for name, count in self.levels.items() if count > MAX_UNCODED]
        self.width = len(self.numeric) + sum(min(MAX_LEVELS, count) for count in self.levels.values())
        check_size(f"{sheet.name}, with a column for each category,", rows=len(self.frame), columns=self.width)
        spared = {sheet.find(name) for name in settings.keep_outliers} | set(self.features.dates)
        self.fenced = [name for name in self.numeric if settings.outliers == "mean" and name not in spared]
        self._describe(sheet)

    def __getstate__(self) -> dict[str, Any]:
        """Workers need no second copy of a DataFrame."""
        return vars(self) | {"settings": self.settings.model_copy(update={"path": None, "test_path": None})}

    @property
    def numeric(self) -> list[str]:
        return self.features.numeric

    @property
    def categorical(self) -> list[str]:
        return self.features.categorical

    def _open_to_codes(self, sheet: Sheet, targets: list[str]) -> list[str]:
        settings = self.settings
        used = [*resolve(sheet, settings.features), *targets] if settings.features else sheet.frame.columns
        settled = {*resolve(sheet, [*settings.drop, *settings.categorical, *(settings.numeric or ())])}
        settled |= {sheet.column(settings.time)} if settings.time else set()
        return [
            name for name in used if name not in settled and not (name in targets and settings.task == "regression")
        ]

    def _screen(self, sheet: Sheet, seen: pd.DataFrame) -> dict[str, dict[str, str]]:
        """For each target, the giveaways that the user has kept."""
        kept = resolve(sheet, self.settings.features) + resolve(sheet, self.settings.keep or [])
        truths = zip(self.task.targets, self.truth[self.development].T, strict=True)
        found = {
            target.name: screen(seen, self.features, target, truth, kept, self.settings) for target, truth in truths
        }
        return {name: each for name, each in found.items() if each}

    def _other_readings(self, codes: list[str]) -> Iterator[dict[str, Any]]:
        settings, durations = self.settings, self.features.durations
        if unnamed := [name for name in self.identifiers if self.left_out.get(name, BY_VALUES) == BY_VALUES]:
            yield {"keep": [*(settings.keep or ()), *unnamed]}
        if self.group and settings.group is None:
            yield {"group": False}
        if codes:
            yield {"numeric": [*(settings.numeric or ()), *codes]}
        if durations:
            yield from ({"categorical": [*settings.categorical, *durations]}, {"drop": [*settings.drop, *durations]})
        if self.task.kind == "binary" and settings.positive is None:
            yield {"positive": self.task.targets[0].classes[0]}
        if self.task.kind == "multiclass" and settings.task == "auto":
            yield {"task": "regression"}

    def check_metric(self) -> None:
        if self.settings.positive is None and self.task.metric in ("sensitivity", "specificity", "f1", "pr_auc"):
            for target in self.task.targets:
                worded = target.kind == "binary" and isinstance(target.classes[0], str)
                if worded and event_of(target.classes, target.name) is None:
                    raise which_event(target.name, target.classes, self.settings)

    def _with_targets(self, sheet: Sheet, targets: list[str], fewest: int) -> tuple[Sheet, Array]:
        known = sheet.frame[[sheet.column(name) for name in targets]].notna().all(axis=1).to_numpy()
        if known.sum() < fewest:
            raise InputError(f"Too few rows: {sheet.name} has {known.sum()} with a target, but needs {fewest}.")
        self.notes += sheet.notes
        if not known.all():
            self._without_target += int((~known).sum())
            rows = ", ".join(str(row) for row in sheet.positions[~known][:8] + 1) + ", ..." * int((~known).sum() > 8)
            self.notes.append(
                f"{sheet.name}: left out {counted((~known).sum(), 'row')} with no target (data row {rows})."
            )
        return sheet if known.all() else sheet.rows(known), sheet.positions[known]

    def _need_features(self, sheet: Sheet, names: list[str]) -> None:
        if not names:
            why = " ".join(about_left_out(self.left_out))
            raise InputError(f"{sheet.name} has no column left to predict from. {why} Name some with --features.")

    def _truth_of(self, sheet: Sheet) -> Array:
        return np.column_stack([encode_target(sheet, target) for target in self.task.targets])

    def _groups_of(self, sheet: Sheet, targets: list[str]) -> Array | None:
        groups = np.arange(len(self.frame))
        labels = sheet.labels(self.group) if self.group else None
        if self.settings.duplicates == "together" and (labels is None or labels.hasnans):
            groups = grouping.duplicates(sheet, self.frame, targets)
        if self.group and labels is not None:
            if self.settings.group and labels.isna().mean() > 0.5:
                sheet.refuse(self.group, labels.isna(), "as it is in most rows, so it cannot be the group.")
            groups = grouping.by_label(labels, groups)
            how = "" if self.settings.group else " It is an identifier that repeats; data.group = false turns this off."
            if labels.hasnans:
                how += f" It is empty in {counted(labels.isna().sum(), 'row')}, each taken for a group of its own."
            self.notes.append(
                f"Rows with the same {quoted(self.group)} stay together: {groups.max() + 1:,} groups.{how}"
            )
        elif copies := len(groups) - groups.max() - 1:
            advice = 'If they are separate cases, set data.duplicates = "apart".'
            if groups.max() + 1 < MIN_ROWS:
                raise InputError(f"Too few rows: {sheet.name} has {groups.max() + 1} and their duplicates. {advice}")
            self.notes.append(
                f"Each duplicate row stays with its original in every split: {copies:,} of them. {advice}"
            )
        return groups if groups.max() + 1 < len(groups) else None

    def _split(self, sheet: Sheet, seed: int) -> Split:
        settings, rows = self.settings, np.arange(len(self.frame))
        if settings.test_path is not None:
            return Split(rows, rows[:0])
        if settings.time is not None:
            places = places_in_time(sheet, name := sheet.column(settings.time))
            self.fingerprint += fingerprint(pd.DataFrame(places))
            split, note = split_by_time(sheet, name, places, self.groups, settings.test_size)
            self.notes.append(note)
            return split
        if settings.outer_folds is not None:
            return self.splits(rows, settings.outer_folds, (seed, "outer"))[settings.outer_fold or 0]
        return self.hold_out(rows, settings.test_size, (seed, "test"))

    def _drop_constants(self, sheet: Sheet) -> pd.DataFrame:
        """Gives the development rows. A constant number keeps its place, as a user's module may count on its inputs."""
        seen = self.raw(self.development)
        constant = {name for name, column in seen.items() if column.nunique(dropna=False) == 1}
        dropped = [name for name in self.categorical if name in constant]
        self.left_out |= dict.fromkeys(dropped, "it has one value")
        self._need_features(sheet, [name for name in seen.columns if name not in constant])
        self.features.categorical = [name for name in self.categorical if name not in constant]
        self.features.text = [name for name in self.features.text if name not in constant]
        self.frame = self.frame.drop(columns=dropped)
        return seen.drop(columns=dropped)

    def _add_test_data(self, training: Sheet, targets: list[str]) -> None:
        """Comes last, and changes nothing about the development rows."""
        settings = self.settings
        reading = settings.model_dump(include=set(ReadSettings.model_fields))
        sheet = read_like(settings.test_path, reading, [*self.features.text, *worded(self.task)])
        sheet, positions = self._with_targets(sheet, targets, 1)
        frame = self.features.of(sheet).set_axis(positions)
        hashes, truth = grouping.row_hashes(frame), self._truth_of(sheet)
        both = second_file.JoinedRows(training, self.frame, self.truth), second_file.JoinedRows(sheet, frame, truth)
        identifier = self.group if self.group and (settings.group or sheet.find(self.group)) else None
        if identifier is None and settings.group is None:
            identifier = second_file.own_identifier(training, sheet, self.identifiers)
        coarse = grouping.is_coarse(self.frame)
        groups = np.arange(len(frame)) if coarse or identifier else pd.factorize(hashes)[0]
        fresh = np.ones(len(frame), bool)
        if settings.duplicates == "together" and not (self.group and identifier == self.group):
            fresh = ~second_file.copies(*both, identifier)
        if identifier:
            labels = sheet.labels(identifier)
            shared = labels.isin(training.labels(identifier).cat.categories).to_numpy() & fresh
            if shared.any() and not settings.group and second_file.recurs_by_coincidence(*both, identifier):
                self.notes.append(
                    f"Both files have some of the same {quoted(identifier)}, taken for different cases since their "
                    "rows are not alike."
                )
            elif shared.any() and (identifier == self.group or settings.duplicates == "together"):
                advice = "" if settings.group else " If the files number their own cases, set data.group = false."
                sheet.refuse(identifier, shared, f"which is in both the training and the test data.{advice}")
            groups = grouping.by_label(labels, groups)
        if not fresh.any():
            raise InputError(f"Every row of the test data, {sheet.name}, is in the training data too.")
        if not fresh.all():
            self.notes.append(f"Left out {counted((~fresh).sum(), 'test row')} that the training data has too.")
        frame, truth, groups = frame[fresh], truth[fresh], groups[fresh]
        self.fingerprint += fingerprint(frame, pd.DataFrame(truth), pd.DataFrame(groups))
        self.test = len(self.frame) + np.arange(len(frame))
        self.groups = np.r_[self.development if self.groups is None else self.groups, len(self.frame) + groups]
        self.frame = pd.concat([self.frame, frame]).astype(dict.fromkeys(self.categorical, "category"))
        self.truth = np.concatenate([self.truth, truth])

    def _describe(self, sheet: Sheet) -> None:
        settings, truths = self.settings, list(zip(self.task.targets, self.truth[self.development].T, strict=True))
        self.notes = [
            f"{sheet.name}: {len(self.development):,} rows to search on and {len(self.test):,} to test on.",
            *(about_target(target, truth, settings.task == "auto") for target, truth in truths),
            *about_features(sheet, self.features, self.frame),
            *about_left_out(self.left_out),
            *self.notes,
            *([f"Box-plot outliers are replaced by the mean in {listed(self.fenced)}."] if self.fenced else []),
            *(
                f"Kept by name for {quoted(target)}: {quoted(name)}, which {how}."
                for target, found in self.giveaways.items()
                for name, how in found.items()
            ),
        ]
        how = f"by {quoted(self.group)}" if self.group else "and stratified by the target"
        fold = f" as one of {settings.outer_folds} outer folds" if settings.outer_folds else ""
        split = f"the latest by {quoted(settings.time)}" if settings.time else f"drawn at random {how}{fold}"
        self.summary = {
            "rows": len(self.frame),
            "development_rows": len(self.development),
            "test_rows": len(self.test),
            "task": self.task.kind,
            "numeric": self.numeric,
            "categorical": self.categorical,
            "missing_cells": int(self.frame.isna().to_numpy().sum()),
            "rows_without_target": self._without_target,
            "left_out": self.left_out,
            "group": self.group,
            "giveaways": {target: list(found) for target, found in self.giveaways.items()},
            "split": "given separately" if settings.test_path is not None else split,
        }

    def raw(self, rows: Array) -> pd.DataFrame:
        return self.frame.iloc[rows]

    def encoder(self, rows: Array, encoding: Hashable) -> TableEncoder:
        targets = self.truth[rows] if self.task.kind == "regression" else None
        scaling, coded = self._scaling_and_coded(encoding)
        return TableEncoder.fit(
            self.raw(rows), self.features, self.settings.saved(), targets, scaling, self.fenced, coded
        )

    def _scaling_and_coded(self, encoding: Hashable) -> tuple[str, list[str]]:
        return (encoding.scaling, self.many_levels) if isinstance(encoding, Coded) else (str(encoding), [])

    def inputs(self, encoding: Hashable) -> tuple[int, Columns]:
        """About how many an encoder gives, and their kinds."""
        scaling, coded = self._scaling_and_coded(encoding)
        ranks = len(self.numeric) if "rank" in scaling else 0
        spared = sum(min(MAX_LEVELS, self.levels[name]) - 1 for name in coded)
        return self.width + ranks - spared, Columns(len(self.numeric), len(coded))

    def for_saving(self, encoder: Encoder) -> Encoder:
        assert isinstance(encoder, TableEncoder)
        seen = {
            name: vars(SeenLabels.of(column, commonest(column)) if name in self.categorical else SeenNumbers.of(column))
            for name, column in self.raw(self.development).items()
            if column.nunique(dropna=False) > 1
        }
        return replace(encoder, identifiers=self.identifiers, seen=seen, group=self.group)

    def emphasis(self, rows: Array) -> Array | None:
        if not self.settings.patient_groups:
            return None
        inputs = self.encoder(rows, "standard").inputs(self.raw(rows))
        return exception_weights(inputs, self.task, self.truth[rows], self.settings.patient_groups)
