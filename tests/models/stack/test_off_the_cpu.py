"""Every model's epoch on torch's meta device, which like a GPU is not the CPU, and has no values to read back."""

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.spec import collect
from evoflock.models.data import synthetic
from evoflock.models.stack.runtime import computing
from evoflock.models.stack.session import Entry, Session
from evoflock.search.seeds import stream
from tests import support


class Crossings(TorchDispatchMode):
    """Notes each operation on an array of the CPU. On a GPU that is an error, or a copy that waits."""

    def __init__(self):
        super().__init__()
        self.found, self.operations = set(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)]
        self.operations += 1
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.found.add(str(function))
        return result


class Skipping(nn.Module):
    def __init__(self, params, inputs, outputs):
        super().__init__()
        self.inner, self.out = nn.Linear(inputs, inputs), nn.Linear(inputs, outputs)

    def forward(self, rows):
        return self.out(rows + self.inner(rows).relu())


class Straying(Skipping):
    def forward(self, rows):
        return super().forward(rows + torch.zeros(rows.shape))


def convolutions(params):
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 2))


TABLE = {"data": support.patients(80), "target": "sick"}
IMAGES = torch.rand(40, 1, 6, 6), torch.arange(40) % 2
SEARCHES = {
    "mlp": TABLE,
    "bn-mlp": TABLE | {"model": "bn-mlp", "class_weight": "balanced"},
    "bp with lm": TABLE | {"model": "bp", "space": {"optimizer": "lm"}},
    "arctan": TABLE | {"model": "arctan"},
    "cnn-lstm": {"model": "cnn-lstm", "data": synthetic.clinic_cases(120)},
    "a mapped module": TABLE | {"model": Skipping},
    "a chain on tensors": {"model": convolutions, "data": ef.Tensors(IMAGES, IMAGES)},
}


def objective_of(settings, device="cpu"):
    return prepare(collect(None, settings | {"device": device})).plan.objective


@pytest.mark.parametrize("name", SEARCHES)
def test_an_epoch_touches_no_array_of_the_cpu(name):
    objective = objective_of(SEARCHES[name])
    model, design = objective.problem.model, objective.usual_design
    feed = objective.problem.prepared("search", design.encoding).feed_on("meta")
    frame = feed.frame(feed.batch(design.batch_size))
    with computing(model.stack.autograd):
        session = Session(
            model.stack, [Entry((at,), design.architecture, design.update) for at in (0, 1)], frame, model.head
        )
        session.initialise()
        order = next(feed.epochs(frame.batch, [stream(fold) for fold in range(feed.folds)]))[:1]
        session.epoch(feed, order)
        with Crossings() as crossings:
            session.epoch(feed, order.clone())
    assert crossings.operations > 10
    assert not crossings.found


def test_the_watch_notices_a_copy_from_the_cpu():
    with Crossings() as crossings:
        torch.empty(3, device="meta").copy_(torch.ones(3))
    assert "aten.copy_.default" in crossings.found


def test_a_module_that_makes_cpu_tensors_is_refused_a_gpu_before_any_work():
    assert objective_of(TABLE | {"model": Skipping}, "cuda").problem.device == "cuda"
    with pytest.raises(ef.InputError, match="makes tensors on the CPU"):
        objective_of(TABLE | {"model": Straying}, "cuda")


def test_the_driver_of_a_weight_search_needs_no_gpu_of_its_own():
    settings = TABLE | {"model": "bp", "search": "weights"}
    assert objective_of(settings, "cuda").space.size == objective_of(settings).space.size
