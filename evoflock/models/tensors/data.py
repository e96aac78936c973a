"""The rows of `ef.Tensors` as a data set."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils import data as torch_data

from evoflock.models.data.dataset import Dataset, Encoder, Reading, Split
from evoflock.models.data.new_rows import NewRows
from evoflock.models.stack.runtime import computing
from evoflock.models.tensors.given import Tensors
from evoflock.models.tensors.layout import Layout
from evoflock.search.errors import InputError
from evoflock.search.seeds import derive_seed, stream
from evoflock.search.settings import Settings
from evoflock.search.space.base import Array

USUAL_TEST_SHARE = 0.2
LARGEST_EXACT = 2**24
"""The trainer holds targets in single precision."""


class Pairs(NamedTuple):
    inputs: Tensor
    targets: Any


class TensorSettings(Settings):
    path: Any


def _tensor(given: Any, what: str) -> Tensor:
    try:
        tensor = given.detach().cpu() if isinstance(given, Tensor) else torch.tensor(np.array(given))
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{what} must be numbers in one tensor or array, but are {given!r:.100}.") from None
    return tensor.float() if tensor.is_floating_point() else tensor


def _collated(dataset: Any, seed: int) -> Any:
    """It is read once, so a random transform is drawn once."""
    with computing(autograd=True):
        torch.default_generator.manual_seed(seed)
        is_stream = isinstance(dataset, torch_data.IterableDataset)
        items = list(dataset) if is_stream else [dataset[at] for at in range(len(dataset))]
    try:
        inputs, *targets = torch_data.default_collate(items)
    except (TypeError, RuntimeError, IndexError) as error:
        raise InputError(f"A Dataset must give inputs and targets, each of one shape throughout: {error}") from None
    return inputs, tuple(targets) if targets[1:] else next(iter(targets), None)


def _pairs(given: Any, name: str, seed: int) -> Pairs:
    if isinstance(given, torch_data.Dataset):
        given = _collated(given, derive_seed(seed, name))
        given = given[0], tuple(given[1]) if isinstance(given[1], list) else given[1]
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"{name} is a pair of inputs and targets, or a Dataset, but it is {given!r:.100}.")
    inputs, several = _tensor(given[0], f"The inputs of {name}"), isinstance(given[1], tuple)
    targets = [_tensor(part, f"The targets of {name}") for part in (given[1] if several else [given[1]])]
    if inputs.ndim < 2 or not len(inputs) or any(not part.ndim or len(part) != len(inputs) for part in targets):
        shapes = ", ".join(str(tuple(each.shape)) for each in (inputs, *targets))
        raise InputError(f"{name} needs inputs of two axes or more and as many targets, but has the shapes {shapes}.")
    if any(not part.is_floating_point() and part.long().abs().max() > LARGEST_EXACT for part in targets):
        raise InputError(f"Whole targets may be up to {LARGEST_EXACT:,}, and {name} has larger ones.")
    return Pairs(inputs, tuple(targets) if several else targets[0])


@dataclass
class AsGiven(Encoder):
    def read(self, reading: Reading, predict: Callable[[Any], Array]) -> NewRows:
        raise InputError("A module on tensors predicts by being called.")

    def inputs(self, raw: Any) -> Array:
        return np.asarray(raw)


class TensorData(Dataset):
    def __init__(self, given: Tensors, seed: int) -> None:
        test = given.test
        if isinstance(test, str) and test == "auto":
            test = USUAL_TEST_SHARE if isinstance(given.validation, Real) else None
        if given.validation is None:
            raise InputError("A search needs validation rows: give them, or their share of train.")
        parts = {"train": given.train, "validation": given.validation, "test": 0 if test is None else test}
        shares = {name: float(part) for name, part in parts.items() if name != "train" and isinstance(part, Real)}
        pairs = {name: _pairs(part, name, seed) for name, part in parts.items() if name not in shares}
        self.targets = Layout.of(pairs["train"].targets)
        for name, each in pairs.items():
            if (Layout.of(each.inputs), Layout.of(each.targets)) != (Layout.of(pairs["train"].inputs), self.targets):
                raise InputError(f"The rows of {name} have other shapes or types than those of train.")
        self._inputs = torch.cat([each.inputs for each in pairs.values()]).numpy()
        self.truth = torch.cat([Layout.flat(each.targets) for each in pairs.values()]).numpy()
        ends = np.cumsum([len(each.inputs) for each in pairs.values()])
        rows = dict(zip(pairs, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        rows |= _set_aside(rows["train"], shares, seed)
        self._split, self.test = Split(rows["train"], rows["validation"]), rows["test"]
        self.development = np.concatenate(self._split)
        self.settings, self.notes = TensorSettings(path="<python>"), []
        if not len(self.test):
            self.notes.append("There are no test rows, so the best score is optimistic: those rows chose it.")
        counts = {f"{name}_rows": len(each) for name, each in rows.items()}
        self.summary = {"rows": len(self.truth), **counts}
        digest = hashlib.sha256(repr((self._inputs.shape, self.targets, counts)).encode())
        for array in (self._inputs, self.truth):
            digest.update(array.data)
        self.fingerprint = digest.hexdigest()

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        return cls(TensorSettings.parse(table, "data").path, seed)

    @property
    def are_classes(self) -> bool:
        return not self.targets.is_tuple and self.targets.dtypes[0] in (torch.int32, torch.int64)

    def raw(self, rows: Array) -> Any:
        return self._inputs[rows]

    def encoder(self, rows: Array, encoding: Hashable) -> Encoder:
        return AsGiven(np.zeros((), np.float32), np.ones((), np.float32))

    def hold_out(self, rows: Array, share: float, key: tuple[int | str, ...]) -> Split:
        return self._split

    def splits(self, rows: Array, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        return [self._split]


def _set_aside(rows: Array, shares: Mapping[str, float], seed: int) -> dict[str, Array]:
    counts = {name: round(share * len(rows)) for name, share in shares.items()}
    if min(counts.values(), default=0) < 0 or counts.get("validation") == 0 or sum(counts.values()) >= len(rows):
        raise InputError(f"The shares {dict(shares)} of {len(rows)} rows leave none to train or to validate on.")
    *aside, rest = np.split(stream(seed, "tensors").permutation(rows), np.cumsum(list(counts.values()), dtype=int))
    return {name: np.sort(each) for name, each in zip((*counts, "train"), (*aside, rest), strict=True)}
