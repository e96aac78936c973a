"""The whole ensemble as one module: preprocessing, members, their weights and the calibration."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from evoflock.models.calibration import SMALLEST, Calibration
from evoflock.models.data.table.encoder import TableEncoder, positions_among
from evoflock.models.export.encoding import Encode, Levels, Positions, WithArrays
from evoflock.models.export.members import ForestSums, linear, perceptron
from evoflock.models.members.blend import Blend
from evoflock.models.members.linear import LinearModel
from evoflock.models.members.member import Member
from evoflock.models.members.networks import FoldNetworks
from evoflock.models.members.trees import BoostedTrees
from evoflock.models.stack.dense import DenseStack
from evoflock.models.task import PredictionTask
from evoflock.search.errors import InputError

OPSET = 18


def _by_target(task: PredictionTask, outputs: Tensor) -> Sequence[Tensor]:
    return outputs.split([target.outputs for target in task.targets], dim=-1) if task.targets[1:] else [outputs]


def _calibrated(task: PredictionTask, outputs: Tensor, calibration: Calibration | None) -> Tensor:
    if calibration is None:
        return outputs
    parts = []
    for part, (factor, *terms) in zip(_by_target(task, outputs), calibration, strict=True):
        classes = part if part.shape[-1] > 1 else torch.cat([1 - part, part], dim=-1)
        logits = factor * classes.clamp(min=SMALLEST).log() + part.new_tensor(terms)
        parts.append(logits.softmax(dim=-1)[..., -part.shape[-1] :])
    return torch.cat(parts, dim=-1)


def _from_logits(task: PredictionTask, sums: Tensor) -> Tensor:
    if task.kind == "regression":
        return sums
    return torch.cat(
        [part.softmax(-1) if part.shape[-1] > 1 else part.sigmoid() for part in _by_target(task, sums)], -1
    )


class Plain(nn.Module):
    """As `TableEncoder.plain`."""

    def __init__(self, encoder: TableEncoder, levels: Levels) -> None:
        super().__init__()
        self.numbers, self.positions = len(encoder.numeric), Positions(encoder, levels)

    def forward(self, rows: Tensor) -> Tensor:
        if rows.shape[1] == self.numbers:
            return rows
        positions = self.positions(rows[:, self.numbers :]).double()
        return torch.cat([rows[:, : self.numbers], positions.masked_fill(positions < 0, np.nan)], dim=1)


class SideBySide(nn.ModuleList):
    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([each(inputs) for each in self], dim=1)


class MemberModule(WithArrays):
    """The mean of its folds' predictions."""

    spread: Tensor
    centre: Tensor
    bounds: Tensor

    def __init__(self, member: Member, folds: Sequence[nn.Module], predict: Callable[[Tensor], Tensor]) -> None:
        """`predict` takes the folds' outputs, with shape (folds, rows, outputs)."""
        super().__init__()
        self.task, self.folds, self.predict = member.task, nn.ModuleList(folds), predict
        self.calibration = member.calibration if isinstance(member, FoldNetworks) else None
        scales = np.array([[each.target_spread, each.target_centre] for each in member.encoders])[:, :, None]
        spread, centre = (1.0, 0.0) if isinstance(member, LinearModel) else (scales[:, 0], scales[:, 1])
        bounds = np.array([self.task.bounded(np.full(self.task.outputs, end)) for end in (-np.inf, np.inf)])
        self.keep(spread=np.array(spread), centre=np.array(centre), bounds=bounds)

    def forward(self, encoded: Sequence[Tensor]) -> Tensor:
        """`encoded` has the rows for each fold, or once for all."""
        sums = torch.stack([fold(encoded[at % len(encoded)]) for at, fold in enumerate(self.folds)])
        outputs = self.predict(sums).double()
        if self.task.kind == "regression":
            return torch.minimum(
                torch.maximum(outputs * self.spread + self.centre, self.bounds[0]), self.bounds[1]
            ).mean(0)
        parts = _by_target(self.task, outputs.clamp(SMALLEST, 1))
        outputs = torch.cat([part / part.sum(-1, keepdim=True) if part.shape[-1] > 1 else part for part in parts], -1)
        return _calibrated(self.task, outputs, self.calibration).mean(dim=0)


def _by_head(head: Any, sums: Tensor) -> Tensor:
    return cast(Tensor, head.predict(sums.mT).mT)


def _module_of(member: Member) -> MemberModule:
    from_logits = partial(_from_logits, member.task)
    if isinstance(member, BoostedTrees):
        return MemberModule(member, [SideBySide(map(ForestSums, forests)) for forests in member.folds], from_logits)
    if isinstance(member, LinearModel):
        coefficients = torch.tensor(member.coefficients)
        return MemberModule(member, [linear(coefficients[:-1].T, coefficients[-1])], from_logits)
    stack = cast(FoldNetworks, member).stack
    if not isinstance(stack, DenseStack):
        raise InputError("Only the built-in models of tables can be exported, and this one is your own module.")
    folds = [
        perceptron(stack.architectures[0], stack.named(fold), stack.frame.columns) for fold in range(stack.members)
    ]
    return MemberModule(member, folds, partial(_by_head, member.model.head))


def _encoders_of(member: Member, levels: Levels) -> Iterator[nn.Module]:
    width = member.stack.frame.inputs[0] if isinstance(member, FoldNetworks) else 0
    for encoder in cast(Sequence[TableEncoder], member.encoders):
        yield Plain(encoder, levels) if isinstance(member, BoostedTrees) else Encode(encoder, levels, width)


class TableModule(nn.Module):
    """From float64 rows of `features` to `outputs`.

    A number is as it stands, or NaN. A category is its place in `levels`, or -1. `rows` makes them from a table.
    """

    def __init__(self, blend: Blend, read: Callable[..., pd.DataFrame]) -> None:
        super().__init__()
        self.task, self.calibration, self.weights, self._read = blend.task, blend.calibration, blend.weights, read
        reader = cast(TableEncoder, blend.reader)
        encoders = cast(list[TableEncoder], [encoder for member in blend.members for encoder in member.encoders])
        self.features = [*reader.numeric, *reader.levels]
        self.levels = {
            name: sorted({level for each in encoders for level in each.levels[name]}) for name in reader.levels
        }
        self.outputs = self.task.output_names()
        sharing = {(member.kind, id(member.encoders)): member for member in blend.members}
        self.encodings = nn.ModuleList(nn.ModuleList(_encoders_of(each, self.levels)) for each in sharing.values())
        self.members = nn.ModuleList(map(_module_of, blend.members))
        self._encoding_of = [list(sharing).index((member.kind, id(member.encoders))) for member in blend.members]
        self._thresholds = list(blend.thresholds)
        self.eval()

    def rows(self, source: Any, **options: Any) -> Tensor:
        """Of a DataFrame or a file, read and checked as for `predict`."""
        raw = self._read(source, **options)
        columns = [
            positions_among(raw[name], self.levels[name]) if name in self.levels else raw[name]
            for name in self.features
        ]
        return torch.tensor(np.column_stack(columns), dtype=torch.float64)

    def forward(self, rows: Tensor) -> Tensor:
        encoded = [[encode(rows) for encode in cast(nn.ModuleList, encoding)] for encoding in self.encodings]
        members = zip(self.members, self.weights, self._encoding_of, strict=True)
        total = torch.stack([weight * member(encoded[at]) for member, weight, at in members]).sum(dim=0)
        return _calibrated(self.task, total, self.calibration)

    def to_onnx(self) -> bytes:
        """With `features`, `levels`, `outputs` and `thresholds` as JSON in its metadata."""
        example, any_rows = torch.zeros(3, len(self.features), dtype=torch.float64), {0: torch.export.Dim("rows")}
        names: dict[str, Any] = {"input_names": ["rows"], "output_names": ["outputs"]}
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                self, (example,), dynamic_shapes=(any_rows,), opset_version=OPSET, verbose=False, **names
            )
        assert program is not None
        facts = {
            "features": self.features,
            "levels": self.levels,
            "outputs": self.outputs,
            "thresholds": self._thresholds,
        }
        program.model.metadata_props.update({name: json.dumps(value) for name, value in facts.items()})
        # The exporter notes the source file and line of every operation, and so paths of this machine.
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()
        return bytes(program.model_proto.SerializeToString())
