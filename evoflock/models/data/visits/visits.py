"""Visit histories. An example is a patient: the codes of the earlier visits, and the labels of the latest."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from evoflock.models.data import splitting, synthetic
from evoflock.models.data.dataset import Dataset, Encoder, fingerprint
from evoflock.models.data.read.settings import Names
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.sources import SourceSettings, read_sources
from evoflock.models.data.visits.encoder import Embedding, VisitEncoder, check_gensim, histories, in_order, vocabulary
from evoflock.models.data.visits.stamps import ask_if_time_stamps
from evoflock.models.task import PredictionTask, Target
from evoflock.search.errors import InputError
from evoflock.search.seeds import derive_seed, stream
from evoflock.search.space.base import Array

MIN_PATIENTS = 40
MIN_EVENTS = 5
"""A label needs this many patients with it in their latest visit, and as many without."""
MAX_LABELS = 1000
LONGEST_DEFAULT_WINDOW = 100
CACHED_EMBEDDINGS = 32
PAPER_EMBEDDING = Embedding(dimensions=100, context=5, epochs=10)
"""The number of epochs is reconstructed."""


class VisitSettings(SourceSettings):
    sample: Literal["diagnoses"] | None = None
    patient: str = "patient"
    visit: str = "visit"
    code: str = "code"
    labels: int = Field(20, ge=1, le=MAX_LABELS)
    target: Names = Field([], max_length=MAX_LABELS)
    """The codes to predict, in place of the commonest."""
    classical: bool = False
    visit_span: float | None = Field(None, ge=0)
    """Times within this span are one visit: days for dates, or else the units of the column."""


def _has(rows: pd.DataFrame, patients: pd.Index, codes: list[str]) -> Array:
    """With shape (patients, codes): whether these rows hold that pair."""
    hits, found = rows[rows["code"].isin(codes)], np.zeros((len(patients), len(codes)), bool)
    found[patients.get_indexer(hits["patient"]), pd.Index(codes).get_indexer(hits["code"])] = True
    return found


class Visits(Dataset):
    settings: VisitSettings
    other_readings = ({"visit_span": 0},)

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        check_gensim()
        settings = VisitSettings.parse(table, "data")
        return cls(*read_sources(settings, synthetic.diagnoses, [settings.patient, settings.code]), seed)

    def __init__(self, settings: VisitSettings, sheets: list[Sheet], notes: list[str], seed: int) -> None:
        self.settings, self.notes, self.seed = settings, notes, seed
        self.columns = [sheets[0].column(name) for name in (settings.patient, settings.visit, settings.code)]
        self._embedded: dict[tuple[bytes, Embedding], Array] = {}
        parts = [self._with_a_history(sheet) for sheet in sheets]
        each = [pd.Index(part["patient"].unique()).sort_values() for part in parts]
        if len(each[0]) < MIN_PATIENTS or not len(each[-1]):
            short = sheets[len(each[0]) >= MIN_PATIENTS]
            raise InputError(
                f"Too few patients: a search needs {MIN_PATIENTS} with two visits or more, and a test needs one, "
                f"but {short.name} has {min(map(len, each))}."
            )
        patients, rows = each[0].append(each[1:]).rename(self.columns[0]), pd.concat(parts, ignore_index=True)
        if patients.has_duplicates:
            raise InputError(f"Patient {patients[patients.duplicated()][0]} is in both the training and the test data.")
        # The test patients are drawn blind, since the labels are chosen from the others' codes.
        tested = np.arange(len(patients)) >= len(each[0])
        if len(parts) == 1:
            tested = splitting.every_nth(stream(seed, "test").permutation(len(patients)), settings.test_size)
        self.development, self.test = np.flatnonzero(~tested), np.flatnonzero(tested)
        if not len(self.test):
            raise InputError(f"Too few patients: a share of {settings.test_size} of {len(patients)} is none.")
        self.histories = histories(rows[~rows["latest"]], patients)
        seen = rows[rows["patient"].isin(patients[self.development])]
        codes = self._choose_labels(seen)
        spellings = seen.value_counts(["code", "spelling"]).sort_index().groupby("code").idxmax()
        self.labels = [spellings[code][1] for code in codes]
        self.task = PredictionTask([Target(label, [0, 1]) for label in self.labels])
        earlier = rows[~rows["latest"]]
        last_time = earlier[earlier["visit"] == earlier.groupby("patient")["visit"].transform("max")]
        self.truth, self.last_time = 1.0 * _has(rows[rows["latest"]], patients, codes), _has(last_time, patients, codes)
        lengths = self.raw(self.development).map(len)
        self.window = min(LONGEST_DEFAULT_WINDOW, int(lengths.quantile(0.98, "higher")))
        self.longest = int(lengths.max())
        self.fingerprint = fingerprint(rows.sort_values("patient", kind="stable")[["patient", "code", "latest"]])
        self._describe(sheets[0].name, rows["code"].nunique())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_embedded": {}}

    def _with_a_history(self, sheet: Sheet) -> pd.DataFrame:
        rows = in_order(sheet, self.columns, self.settings.visit_span)
        if self.settings.visit_span is None:
            ask_if_time_stamps(rows, self.columns[1])
        if empty := sheet.text(self.columns[2]).isna().sum():
            self.notes.append(f"Left out {empty:,} rows of {sheet.name} that have no code.")
        visits = rows.groupby("patient")["visit"]
        first, last = visits.transform("min"), visits.transform("max")
        if single := rows["patient"][first == last].nunique():
            self.notes.append(f"Left out {single:,} patients of {sheet.name} who have one visit only.")
        return rows.assign(latest=rows["visit"] == last)[first < last]

    def _choose_labels(self, rows: pd.DataFrame) -> list[str]:
        events = rows["code"][rows["latest"]].value_counts()
        usable = events.index[events.between(MIN_EVENTS, len(self.development) - MIN_EVENTS)]
        rule = f"needs {MIN_EVENTS} patients with it in their latest visit and {MIN_EVENTS} without"
        wanted = [code if self.settings.match_case else code.upper() for code in self.settings.target]
        for code in wanted:
            if code not in usable:
                raise InputError(f'A target is a code, which {rule}, but "{code}" is in {events.get(code, 0):,}.')
        uses = rows["code"][rows["code"].isin(usable)].value_counts().sort_index()
        if not len(uses):
            raise InputError(f"Too few events: a code to predict {rule}, and there is none.")
        commonest = uses.sort_values(ascending=False, kind="stable").index[: self.settings.labels]
        return list(dict.fromkeys(wanted or commonest))

    def _describe(self, name: str, codes: int) -> None:
        searched, tested = len(self.development), len(self.test)
        self.summary = {
            "rows": searched + tested,
            "development_rows": searched,
            "test_rows": tested,
            "task": "binary",
            "codes": int(codes),
            "labels": len(self.labels),
            "split": f"{tested:,} patients, each with all their visits",
        }
        self.notes.append(
            f"{name}: {searched:,} patients to search on and {tested:,} to test on; {codes:,} distinct codes, "
            f"of which {len(self.labels)} are predicted for each patient's latest visit."
        )

    def raw(self, rows: Array) -> pd.Series:
        return self.histories.iloc[rows]

    def encoder(self, rows: Array, encoding: Hashable) -> VisitEncoder:
        """`encoding` is a window and an `Embedding`, or "standard" for the bag of codes."""
        texts, events = self.raw(rows), self.truth[rows].sum(axis=0)
        described = self.columns, self.settings.saved(), self.labels, vocabulary(texts)
        encoder = VisitEncoder(np.zeros(1), np.ones(1), *described, np.log((events + 1) / (len(rows) - events + 1)))
        if isinstance(encoding, tuple):
            encoder.window, embedding = encoding
            if (key := (rows.tobytes(), embedding)) not in self._embedded:
                if len(self._embedded) >= CACHED_EMBEDDINGS:
                    del self._embedded[next(iter(self._embedded))]
                self._embedded[key] = embedding.fit(texts, encoder.codes, derive_seed(self.seed, "doc2vec"))
            encoder.vectors = self._embedded[key]
        return encoder

    def row_labels(self, rows: Array) -> pd.DataFrame:
        return self.raw(rows).index.to_frame(index=False)

    def for_saving(self, encoder: Encoder) -> Encoder:
        assert isinstance(encoder, VisitEncoder)
        unknown = ~self.raw(self.development).explode().isin(encoder.codes)
        return replace(encoder, visit_span=self.settings.visit_span, unknown=float(unknown.mean()))

    def mean_vectors(self, train: Array, rows: Array) -> Array:
        encoder = self.encoder(train, (0, PAPER_EMBEDDING))
        counts = encoder.counts(self.raw(rows))
        return np.asarray(counts @ encoder.vectors / counts.sum(axis=1))
