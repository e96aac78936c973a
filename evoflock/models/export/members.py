"""One fold of each kind of member in `torch.nn`. Each goes from encoded rows to logits or scaled numbers."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from evoflock.models.export.encoding import WithArrays
from evoflock.models.members.forest import Forest
from evoflock.models.stack.dense import Dense
from evoflock.models.stack.layers.embedding import TURN
from evoflock.models.stack.network import Columns


class Arctan(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.atan()


ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "logistic": nn.Sigmoid,
    "arctan": Arctan,
}


class EmbeddedInputs(nn.Module):
    def __init__(self, named: Mapping[str, Tensor], columns: Columns, gain_speed: float) -> None:
        super().__init__()
        self.columns = columns
        own = {name.removeprefix("input."): value.clone() for name, value in named.items() if name.startswith("input.")}
        self.parts = nn.ParameterDict(own | ({"gain": own["gain"] * gain_speed} if gain_speed else {}))

    def forward(self, inputs: Tensor) -> Tensor:
        end_of_codes = self.columns.numbers + self.columns.coded
        numbers, codes = inputs[:, : self.columns.numbers], inputs[:, self.columns.numbers : end_of_codes]
        each = [numbers, inputs[:, end_of_codes:]] if self.columns.coded else [inputs]
        if "frequency" in self.parts:
            each.append((TURN * (self.parts["frequency"] * numbers[..., None] + self.parts["phase"])).cos().flatten(1))
        if "category" in self.parts:
            each.append(self.parts["category"][codes.long()].flatten(1))
        joined = torch.cat(each, dim=1)
        return joined * self.parts["gain"] if "gain" in self.parts else joined


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    # On the meta device nothing is drawn from the user's random numbers.
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    given = {"weight": weight} | ({} if bias is None else {"bias": bias})
    layer.load_state_dict({name: value.float().clone().contiguous() for name, value in given.items()}, assign=True)
    return layer


def perceptron(architecture: Dense, named: Mapping[str, Tensor], columns: Columns) -> nn.Sequential:
    layers: list[nn.Module] = []
    if architecture.input_layers:
        layers.append(EmbeddedInputs(named, columns, architecture.embedding.gain_speed))
    for depth, width in enumerate(architecture.widths):
        site = f"hidden.{depth}"
        layers.append(linear(named[f"{site}.weight"], named.get(f"{site}.bias")))
        if architecture.batch_norm:
            ours = {"weight": "gain", "bias": "shift", "running_mean": "mean", "running_var": "variance"}
            layers.append(nn.BatchNorm1d(width))
            layers[-1].load_state_dict({theirs: named[f"{site}.{name}"] for theirs, name in ours.items()})
        layers.append(ACTIVATIONS[architecture.activation]())
        if architecture.dropout:
            layers.append(nn.Dropout(architecture.dropout[depth]))
    return nn.Sequential(*layers, linear(named["output.weight"], named["output.bias"]))


class ForestSums(WithArrays):
    """As `Forest.sums`, on what `TableEncoder.plain` gives."""

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    left: Tensor
    value: Tensor
    set_columns: Tensor
    set_starts: Tensor
    outside: Tensor

    def __init__(self, forest: Forest) -> None:
        super().__init__()
        self.depth, self.outputs, self.unknown = forest.depth(), forest.roots.shape[1], forest.sets.shape[1] - 1
        indices = {name: getattr(forest, name).astype(np.int64) for name in ("feature", "left", "set_columns")}
        self.keep(**indices, roots=forest.roots.astype(np.int64).reshape(1, -1), threshold=forest.threshold)
        starts = forest.sets.shape[1] * np.arange(len(forest.sets))
        self.keep(value=forest.value, set_starts=starts, outside=1.0 - forest.sets.ravel())

    def forward(self, plain: Tensor) -> Tensor:
        unknown = plain.isnan()
        each = [plain.masked_fill(unknown, -np.inf), plain.masked_fill(unknown, np.inf)]
        if len(self.set_columns):
            levels = each[1][:, self.set_columns].clamp(max=self.unknown).long()
            each.append(self.outside[levels + self.set_starts])
        tests, nodes = torch.cat(each, dim=1), self.roots.expand(plain.shape[0], -1)
        for _ in range(self.depth):
            nodes = self.left[nodes] + (tests.gather(1, self.feature[nodes]) > self.threshold[nodes]).long()
        return torch.unflatten(self.value[nodes], 1, (-1, self.outputs)).sum(dim=1)
