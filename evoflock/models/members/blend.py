"""A weighted mean of members, and its files. They are JSON and safetensors, so loading executes nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import numpy as safetensors

from evoflock.models import MODELS
from evoflock.models.calibration import Calibration, calibrated
from evoflock.models.data.dataset import Encoder
from evoflock.models.members.linear import LinearModel
from evoflock.models.members.member import Member, Tensors, prefixed, under
from evoflock.models.members.networks import FoldNetworks
from evoflock.models.members.smoothed import Smoothed
from evoflock.models.members.trees import BoostedTrees
from evoflock.models.networks.model import Model
from evoflock.models.task import PredictionTask, Target, Thresholds
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array
from evoflock.search.store.folder import DESCRIPTION, FORMAT, TENSORS

KINDS: dict[str, type[Member]] = {each.kind: each for each in (FoldNetworks, BoostedTrees, LinearModel, Smoothed)}


def _from_format_1(saved: Mapping[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """It held the networks of one design, and its first encoder also read new rows."""
    member = {key: saved.get(key) for key in ("params", "inputs", "calibration")}
    member |= {"kind": FoldNetworks.kind, "weight": 1.0, "encoding": 1}
    now = {"members": [member], "encodings": [saved["encoders"][:1], saved["encoders"]], "calibration": None}
    each = (prefixed(prefix, tensors) for prefix in ("encoding.0.", "encoding.1.", "member.0."))
    return {**saved, **now}, {name: value for named in each for name, value in named.items()}


@dataclass
class Blend:
    model: Model
    reader: Encoder
    """It reads new rows, and knows what the training rows were like."""
    members: Sequence[Member]
    weights: Sequence[float]
    thresholds: Thresholds
    calibration: Calibration | None = None

    @property
    def task(self) -> PredictionTask:
        return self.model.task

    def _encodings(self) -> list[Sequence[Encoder]]:
        return [[self.reader], *{id(member.encoders): member.encoders for member in self.members}.values()]

    def outputs(self, raw: Any) -> Array:
        """Probabilities or numbers, one column an output."""
        total: Any = 0.0
        weighted = zip(self.members, self.weights, strict=True)
        for _, group in groupby(weighted, lambda each: (each[0].kind, id(each[0].encoders))):
            alike = list(group)
            encoded = alike[0][0].encode(raw)
            for member, weight in alike:
                total = total + weight * member.outputs(encoded)
        return calibrated(self.task, total, self.calibration)

    def files(self) -> dict[str, bytes]:
        tensors: Tensors = {}
        encodings: list[list[dict[str, Any]]] = []
        places, members = {}, []
        for at, encoders in enumerate(self._encodings()):
            places[id(encoders)] = at
            encodings.append([])
            for fold, encoder in enumerate(encoders):
                arrays = {name: value for name, value in vars(encoder).items() if isinstance(value, np.ndarray)}
                encodings[at].append({name: value for name, value in vars(encoder).items() if name not in arrays})
                tensors |= prefixed(f"encoding.{at}.{fold}.encoder.", arrays)
        for at, (member, weight) in enumerate(zip(self.members, self.weights, strict=True)):
            described, arrays = member.saved()
            members.append({"kind": member.kind, "weight": weight, "encoding": places[id(member.encoders)]} | described)
            tensors |= prefixed(f"member.{at}.", arrays)
        description = {
            "format": FORMAT,
            "model": self.model.name,
            "preset": "paper" if self.model.paper else None,
            "targets": [vars(target) for target in self.task.targets],
            "metric": self.task.metric,
            "thresholds": list(self.thresholds),
            "calibration": self.calibration,
            "members": members,
            "encodings": encodings,
        }
        return {
            DESCRIPTION: json.dumps(description, indent=1, ensure_ascii=False).encode(),
            TENSORS: safetensors.save({name: np.ascontiguousarray(value) for name, value in tensors.items()}),
        }

    @classmethod
    def load(cls, folder: Path, kind: type[Model] | None = None) -> Self:
        """`kind` is a user's own model."""
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(
                f"{folder} was saved in format {saved['format']}, by a newer evoflock. Upgrade to load it."
            )
        tensors = safetensors.load((folder / TENSORS).read_bytes())
        if "members" not in saved:
            saved, tensors = _from_format_1(saved, tensors)
        if kind is None and saved["model"] not in MODELS.entries:
            raise InputError(
                f"{folder} holds the weights of your own module. Name its factory: --model FILE.py:FUNCTION."
            )
        task = PredictionTask([Target(**target) for target in saved["targets"]], saved["metric"])
        model = (kind or MODELS.load(saved["model"]))(task, saved["preset"])
        encodings = [
            [
                model.restored_encoder(plain | under(f"encoding.{at}.{fold}.encoder.", tensors))
                for fold, plain in enumerate(each)
            ]
            for at, each in enumerate(saved["encodings"])
        ]
        members = [
            KINDS[each["kind"]].restore(model, encodings[each["encoding"]], each, under(f"member.{at}.", tensors))
            for at, each in enumerate(saved["members"])
        ]
        weights = [each["weight"] for each in saved["members"]]
        return cls(model, encodings[0][0], members, weights, saved["thresholds"], saved["calibration"])
