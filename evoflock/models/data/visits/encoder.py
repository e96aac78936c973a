"""From rows of patient, visit and code to histories, and from histories to a Doc2Vec vector for each code."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder, Reading
from evoflock.models.data.new_rows import NewRows, refuse_unlike
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.visits.stamps import visit_of_each_row
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

PADDING, UNKNOWN, FIRST_CODE = 0, 1, 2
MAX_CODES = 20_000
"""Rarer codes count as unknown."""
FEWEST_TO_JUDGE = 20
FLOOR = 0.01
"""Directions with less than this share of the mean variance are not blown up by whitening."""


def in_order(sheet: Sheet, columns: Sequence[str], span: float | None) -> pd.DataFrame:
    """The columns patient, visit, code and its spelling, by visit and then as in the table.

    A visit has each code once.
    """
    patient, visit, code = columns
    if len({sheet.column(name) for name in columns}) < 3:
        raise InputError(f"Patient, visit and code must be three columns, but they are: {', '.join(columns)}.")
    if (nameless := sheet.text(patient).isna()).any():
        sheet.refuse(patient, nameless, "but every row needs a patient.")
    cells = {
        "patient": sheet.text(patient),
        "visit": visit_of_each_row(sheet, visit, span),
        "spelling": sheet.text(code),
    }
    rows = pd.DataFrame({name: column.array for name, column in cells.items()}).dropna()
    rows["code"] = rows["spelling"] if sheet.settings.match_case else rows["spelling"].str.upper()
    return rows.drop_duplicates(["patient", "visit", "code"]).sort_values("visit", kind="stable")


def histories(rows: pd.DataFrame, patients: pd.Index) -> pd.Series:
    """Each patient's codes as a list, which may be empty."""
    codes: list[list[str]] = [[] for _ in patients]
    for at, code in zip(patients.get_indexer(rows["patient"]).tolist(), rows["code"].tolist(), strict=True):
        codes[at].append(code)
    return pd.Series(codes, patients, dtype=object)


def vocabulary(texts: pd.Series) -> list[str]:
    return sorted(code for code, _ in Counter(chain.from_iterable(texts)).most_common(MAX_CODES))


def check_gensim() -> None:
    """Only fitting needs it, since a saved model holds its vectors."""
    if find_spec("gensim") is None:
        raise InputError('doc2vec-bilstm needs gensim. In the source folder of evoflock, run: pip install ".[visits]"')


class Embedding(NamedTuple):
    dimensions: int
    context: int
    epochs: int

    def fit(self, texts: pd.Series, codes: list[str], seed: int) -> Array:
        """PV-DM with summed vectors. Gives a row for padding, for unknown codes and for each code.

        The vectors are whitened over their uses, since a few directions hold nearly all of Doc2Vec's variance.
        """
        check_gensim()
        from gensim.models.doc2vec import Doc2Vec, TaggedDocument

        documents = [TaggedDocument(text, [tag]) for tag, text in enumerate(texts)]
        # Only one worker is repeatable. Nothing here calls infer_vector, which seeds from Python's string hash.
        model = Doc2Vec(
            documents, dm=1, dm_mean=0, vector_size=self.dimensions, window=self.context, epochs=self.epochs,
            min_count=1, sample=0, workers=1, seed=seed,
        )  # fmt: skip
        vectors, uses = model.wv[codes].astype(np.float64), [model.wv.get_vecattr(code, "count") for code in codes]
        vectors -= np.average(vectors, axis=0, weights=uses)
        variances, axes = np.linalg.eigh(vectors.T * uses @ vectors / sum(uses))
        vectors = vectors @ axes / np.sqrt(variances.clip(0) + FLOOR * variances.mean() + 1e-30) @ axes.T
        return np.pad(vectors, [(FIRST_CODE, 0), (0, 0)]).astype(np.float32)


@dataclass
class VisitEncoder(Encoder):
    columns: list[str]
    reading: dict[str, Any]
    labels: list[str]
    codes: list[str]
    log_odds: Array
    """Of each label in the training fold, so that a network starts from the base rates."""
    window: int = 0
    vectors: Array | None = None
    visit_span: float | None = 0
    unknown: float = 0.0
    """The share of codes in new rows that can be expected to be unknown."""

    def constants(self) -> Array | None:
        return None if self.vectors is None else np.r_[self.log_odds, self.vectors.ravel()].astype(np.float32)

    def read(self, reading: Reading, predict: Callable[[Any], Array]) -> NewRows:
        reading.refuse_horizon()
        patient, _, code = self.columns
        sheet = read_like(reading.source, self.reading, [patient, code], **reading.options)
        rows = in_order(sheet, self.columns, self.visit_span)
        unknown, examples = ~rows["code"].isin(self.codes), ", ".join(self.labels[:3])
        if unknown.all():
            raise InputError(f"{sheet.name} has no code that the model knows. Those are written like {examples}.")
        if len(rows) >= FEWEST_TO_JUDGE and unknown.mean() > (1 + self.unknown) / 2:
            how = f"has mostly unknown codes, such as {quoted(rows['spelling'][unknown].iloc[0])}"
            refuse_unlike(sheet, {code: f"{how}. Those of training are written like {examples}"}, reading.accept)
        patients = pd.Index(sheet.text(patient).unique(), name=patient)
        unknown_share = unknown.groupby(rows["patient"]).mean().reindex(patients).to_numpy(np.float64)
        oddities = {"most of its codes are unknown": unknown_share >= 0.5, "it has no code": np.isnan(unknown_share)}
        return NewRows(histories(rows, patients), patients.to_frame(index=False), oddities)

    def _numbered(self, raw: pd.Series) -> list[list[int]]:
        number = {code: at for at, code in enumerate(self.codes, FIRST_CODE)}
        return [[number.get(code, UNKNOWN) for code in history] or [UNKNOWN] for history in raw]

    def counts(self, raw: pd.Series) -> Any:
        """How often each history has each code, as a sparse matrix."""
        from scipy.sparse import csr_matrix

        numbered = self._numbered(raw)
        rows = np.repeat(np.arange(len(raw)), [len(history) for history in numbered])
        shape = len(raw), FIRST_CODE + len(self.codes)
        return csr_matrix((np.ones(len(rows)), (rows, list(chain.from_iterable(numbered)))), shape)

    def inputs(self, raw: pd.Series) -> Any:
        """The latest codes as numbers. Without vectors: the bag of all codes, for the baseline."""
        if self.vectors is None:
            return self.counts(raw).sign()
        latest = (history[-self.window :] for history in self._numbered(raw))
        return np.array([history + [PADDING] * (self.window - len(history)) for history in latest], np.int64)

    def table(self, raw: pd.Series, outputs: Array) -> pd.DataFrame:
        risks = {f"p_{label}": risk for label, risk in zip(self.labels, outputs.T, strict=True)}
        return pd.DataFrame(risks, index=raw.index)
