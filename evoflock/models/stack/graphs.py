"""Replays a training step as one CUDA graph, since on a GPU the cost is in launching kernels."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP = 3


class GraphedStep:
    """The first steps run as usual, on the side stream that capture needs. Capturing itself computes nothing.

    A step that cannot be captured goes on as usual, with the same results.
    """

    def __init__(self, step: Callable[[Tensor], None], index: Tensor) -> None:
        self._step, self._index = step, torch.empty_like(index)
        self._stream, self._steps = torch.cuda.Stream(), 0
        self._graph: torch.cuda.CUDAGraph | None = torch.cuda.CUDAGraph()

    def _warm_up(self) -> None:
        """A step that waits for the device would fail half way through its capture, so that is found out here."""
        mode = torch.cuda.get_sync_debug_mode()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self._step(self._index)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        torch.cuda.current_stream().wait_stream(self._stream)
        # The first step also builds what the others reuse.
        if self._steps > 1 and any("called a synchronizing" in str(each.message) for each in caught):
            self._graph = None

    def _capture(self, graph: torch.cuda.CUDAGraph) -> None:
        try:
            # After a failure torch leaves the side stream current.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, stream=self._stream):
                self._step(self._index)
        except RuntimeError:
            self._graph = None

    def __call__(self, index: Tensor) -> None:
        self._index.copy_(index)
        self._steps += 1
        if self._graph and self._steps == WARM_UP + 1:
            self._capture(self._graph)
        if self._graph is None:
            self._step(self._index)
        elif self._steps <= WARM_UP:
            self._warm_up()
        else:
            self._graph.replay()
