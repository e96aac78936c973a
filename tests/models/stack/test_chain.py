"""A chain against its members in `torch.nn`."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional

from evoflock.models.stack.modules import Blueprint, Example, chains


class Written(nn.Module):
    def __init__(self, between=lambda self, values: values):
        super().__init__()
        self.convolution, self.out, self.between, self.calls = (
            nn.Conv2d(2, 4, 3, groups=2),
            nn.Linear(36, 1),
            between,
            0,
        )

    def forward(self, images):
        pooled = functional.max_pool2d(self.between(self, self.convolution(images).relu()), 2)
        return self.out(pooled.view(pooled.size(0), -1)).squeeze(-1)


def images():
    layers = nn.Conv2d(2, 3, 3, 2, 1, bias=False), nn.BatchNorm2d(3), nn.ReLU(inplace=True), nn.AvgPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(12, 5))


def numbers():
    inner = nn.Sequential(nn.Linear(6, 7), nn.BatchNorm1d(7), nn.GELU(), nn.LayerNorm(7))
    return nn.Sequential(inner, nn.Linear(7, 2, bias=False))


def chains_of(make, row):
    return chains(Blueprint(lambda params: make(), "{}", example=Example(torch.randn(3, *row), 1)), 0, 0)


@pytest.mark.parametrize(("make", "row"), [(images, (2, 8, 8)), (numbers, (6,)), (Written, (2, 8, 8))])
@pytest.mark.parametrize("training", [True, False])
def test_outputs_gradients_and_statistics_are_those_of_each_member(make, row, training):
    torch.manual_seed(0)
    members, inputs = [make().train(training) for _ in range(3)], torch.randn(3, 10, *row)
    weights, statistics = torch.func.stack_module_state(members)
    ours = chains_of(make, row)[training](inputs.clone(), weights | statistics)
    theirs = torch.stack([member(rows).reshape(10, -1).mT for member, rows in zip(members, inputs, strict=True)])
    for outputs in (ours, theirs):
        outputs.sin().sum().backward()
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    for at, member in enumerate(members):
        for name, weight in member.named_parameters():
            torch.testing.assert_close(weights[name].grad[at], weight.grad, atol=1e-4, rtol=1e-3)
        for name, buffer in member.named_buffers():
            if buffer.is_floating_point():
                torch.testing.assert_close(statistics[name][at], buffer)


def counting(self, values):
    self.calls += 1
    return values.tanh() if self.calls > 100 else values


def hooked():
    (module := Written()).out.register_forward_hook(lambda *given: given[2] * 2)
    return module


@pytest.mark.parametrize(
    "make",
    [
        lambda: Written(lambda self, values: values + values.tanh()),
        lambda: Written(lambda self, values: values.softmax(dim=1)),
        lambda: Written(lambda self, values: values.tanh() if random.random() < 1e-9 else values),
        lambda: Written(lambda self, values: values * 2 if self.training else values),
        lambda: Written(counting),
        hooked,
    ],
)
def test_what_a_trace_would_get_wrong_is_no_chain(make):
    assert chains_of(make, (2, 8, 8)) is None
