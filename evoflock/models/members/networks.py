"""The networks of one design, one a fold, each with its own preprocessing. They predict on the CPU."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from evoflock.models.calibration import Calibration, calibrated
from evoflock.models.data.dataset import Encoder
from evoflock.models.members.member import Encoded, Member, Tensors
from evoflock.models.networks.model import Model
from evoflock.models.stack.feed import stacked, widen
from evoflock.models.stack.network import Frame
from evoflock.models.stack.runtime import CPU, computing
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array, Params

TILE = 256
"""Rows pass in tiles of one size, so that a row's prediction does not depend on how many come with it."""


class FoldNetworks(Member):
    kind = "network"

    def __init__(
        self,
        model: Model,
        encoders: Sequence[Encoder],
        params: Params,
        inputs: Sequence[int],
        calibration: Calibration | None = None,
    ) -> None:
        super().__init__(model, encoders)
        self.params, self.calibration = params, calibration
        constants = stacked([encoder.constants() for encoder in encoders])
        columns = max(encoder.input_kinds() for encoder in encoders)
        with torch.inference_mode(False):
            given = None if constants is None else torch.tensor(constants)
            frame = Frame(tuple(inputs), self.task.outputs, len(encoders), 1, CPU, given, columns)
            self.stack = model.stack([model.design(params).architecture], frame)
            self.stack.named(0)

    @property
    def work(self) -> int:
        return len(self.stack.weights)

    def outputs(self, encoded: list[Encoded]) -> Array:
        inputs, anchors = zip(*encoded, strict=True)
        rows, width = len(inputs[0]), self.stack.frame.inputs[-1]
        predicted = np.empty((len(encoded), rows, self.task.outputs))
        with computing(self.stack.autograd):
            for start in range(0, rows, TILE):
                at = np.minimum(np.arange(start, start + TILE), rows - 1)
                tile = torch.tensor(np.stack([widen(fold[at], width) for fold in inputs]))
                outputs = self.model.head.predict(self.stack.forward(tile, training=False))
                predicted[:, start : start + TILE] = outputs.mT[:, : rows - start].numpy()
        each = zip(self.encoders, predicted, anchors, strict=True)
        folds = [self.task.normalised(encoder.unscale(fold, own)) for encoder, fold, own in each]
        return np.asarray(np.mean([calibrated(self.task, fold, self.calibration) for fold in folds], axis=0))

    def _views(self) -> dict[str, torch.Tensor]:
        return {
            f"{fold}.network.{name}": view.detach()
            for fold in range(len(self.encoders))
            for name, view in self.stack.named(fold).items()
        }

    def saved(self) -> tuple[dict[str, Any], Tensors]:
        described = {"params": self.params, "inputs": self.stack.frame.inputs, "calibration": self.calibration}
        return described, {name: view.numpy() for name, view in self._views().items()}

    @classmethod
    def restore(cls, model: Model, encoders: Sequence[Encoder], saved: Mapping[str, Any], tensors: Tensors) -> Self:
        networks = cls(model, encoders, saved["params"], saved["inputs"], saved.get("calibration"))
        for name, view in networks._views().items():
            found = tensors.get(name)
            if found is None or found.shape != (view.shape or (1,)):
                held = "no such tensor" if found is None else f"one of shape {found.shape}"
                raise InputError(
                    f'The network needs "{name.partition(".network.")[2]}" with shape {tuple(view.shape)}, but the '
                    f"saved model holds {held}. Was it trained with other code?"
                )
            view.copy_(torch.tensor(found).view(view.shape))
        return networks
