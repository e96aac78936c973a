"""Liang, Mo, Lin, Lu and Li's convolutions and LSTM for a series. Unlike the paper's, it corrects a smoothing."""

from collections.abc import Hashable, Mapping
from typing import Any

from evoflock.models.data.series.encoder import SeriesEncoder
from evoflock.models.data.series.forecaster import Forecaster
from evoflock.models.data.series.horizons import Horizons
from evoflock.models.data.series.one_step import OneStep
from evoflock.models.data.series.series import Series
from evoflock.models.networks.model import Design, batch_size_for
from evoflock.models.networks.recurrent import RecurrentHyper, RecurrentModel
from evoflock.models.stack.sequence import Recurrent
from evoflock.search.errors import InputError
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named

SHORT_WINDOW = 30
"""Up to this length, two seasons are tried as well as one."""


class SeriesHyper(RecurrentHyper):
    skip: bool = True
    corrects: bool = False
    """It corrects the smoothing, and so has no skip of its own. The data decides it."""


class ConvolutionalLSTM(RecurrentModel):
    name = "cnn-lstm"
    sample = "clinic_cases"
    Data = Series
    Encoder = SeriesEncoder
    Parameters = SeriesHyper
    blends = True

    @classmethod
    def read_data(cls, table: Mapping[str, Any], preset: str | None, seed: int) -> Series:
        table = {"horizon": None if preset == "paper" else 1, **table}
        return (OneStep if table["horizon"] is None else Horizons).read(table, cls.sample, seed)

    def restored_encoder(self, saved: Mapping[str, Any]) -> Forecaster | SeriesEncoder:
        return Forecaster(**saved) if "horizon" in saved else SeriesEncoder(**saved)

    def training_defaults(self, data: Series) -> dict[str, Any]:
        usual = {"folds": 3, "epochs": 60, "finalists": 3, "weight_range": 0.3}
        return usual | ({"epochs": 40, "patience": 5} if isinstance(data, Horizons) else {})

    def search_defaults(self, search: str, data: Series) -> dict[str, Any]:
        if search == "weights":
            return {"budget": 2000}
        return {"budget": 16 if isinstance(data, Horizons) else 48, "strategy": {"population": 8, "prune_after": 3}}

    def untuned(self, data: Series) -> Params:
        return self._untuned(data) | ({"corrects": True} if isinstance(data, Horizons) else {})

    def _untuned(self, data: Series) -> Params:
        if self.paper:
            # The layers' sizes and the optimiser are reconstructed.
            layers = {"window": data.window, "conv_layers": 2, "filters": 16, "kernel": 3, "units": 32, "skip": False}
            return layers | {"optimizer": "adadelta", "lr": 1.0, "batch_size": 32}
        layers = {"window": data.window, "conv_layers": 1, "filters": 8, "kernel": 3, "units": 16, "skip": True}
        return layers | {"optimizer": "adam", "lr": 3e-3, "batch_size": batch_size_for(len(data.development))}

    def ranges(self, data: Series) -> dict[str, Any]:
        longer = data.window <= SHORT_WINDOW and 2 * data.window <= data.longest_window // 2
        layers = {"window": [data.window, data.window << longer], "filters": [8, 16], "kernel": [3, 5]}
        if self.paper:
            return layers | {"units": [16, 32]}
        return layers | {
            "units": [8, 16],
            "lr": {"low": 1e-3, "high": 2e-2, "log": True},
            "weight_decay": {"low": 1e-2, "high": 1.0, "log": True},
        }

    def architecture(self, hyper: SeriesHyper) -> Recurrent:
        # Without an LSTM, the last step knows only its kernel's reach of the window.
        pooling = "all" if not hyper.units and hyper.pooling == "last" else hyper.pooling
        return hyper.network(pooling, hyper.skip and not hyper.corrects)

    def encoding(self, hyper: SeriesHyper) -> Hashable:
        return hyper.window

    def size(self, design: Design, data: Series) -> int:
        return int(design.architecture.size(data.frame.shape[1]))

    def check(self, space: Named, data: Series) -> None:
        if list(getattr(space.parameters.get("corrects"), "options", [False])) != [isinstance(data, Horizons)]:
            raise InputError("space.corrects follows from data.horizon, and cannot be set.")
        data.make_room(self.largest(space, data).window)
