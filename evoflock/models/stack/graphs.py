"""Replays a training step as one CUDA graph, since on a GPU the cost is in launching kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP = 3


class GraphedStep:
    """The first steps run as usual, on the side stream that capture needs. Capturing itself computes nothing."""

    def __init__(self, step: Callable[[Tensor], None], index: Tensor) -> None:
        self._step, self._index = step, torch.empty_like(index)
        self._stream, self._steps = torch.cuda.Stream(), 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, index: Tensor) -> None:
        self._index.copy_(index)
        self._steps += 1
        if self._steps <= WARM_UP:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(self._index)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._steps == WARM_UP + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._index)
        self._graph.replay()
