"""`ef.Tensors`: what a user hands over."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal


@dataclass(frozen=True, eq=False)
class Tensors:
    """Data of any shape for your own module, which gets it as it is.

    `train`, `validation` and `test` are each a pair of inputs and targets, or a `Dataset` of such pairs. The last two
    may be a share of `train`. By default there is a test share only if `validation` is a share too.
    `loss(outputs, targets)` gives a batch's mean, and `metric(outputs, targets)` a number.
    `schedule(epoch)` is a factor on the learning rate, as for torch's `LambdaLR`.
    """

    train: Any
    validation: Any = 0.2
    test: Any | Literal["auto"] = "auto"
    _: KW_ONLY
    loss: Callable[[Any, Any], Any] | None = None
    metric: Callable[[Any, Any], Any] | None = None
    schedule: Callable[[int], float] | None = None
