"""torch.func, as in PyTorch's tutorial on model ensembling."""

import copy

import torch
from torch import nn
from torch.func import functional_call, stack_module_state, vmap

from benchmarks.peers.torch_loop import network


def train(fold, count, widths, epochs):
    """All networks get one learning rate, since a stock optimiser takes no more."""
    x, y, valid_x, _ = fold
    models = [network(x.shape[1], widths) for _ in range(count)]
    parameters, buffers = stack_module_state(models)
    base = copy.deepcopy(models[0]).to("meta")
    forward = vmap(lambda p, b, rows: functional_call(base, (p, b), (rows,)), in_dims=(0, 0, None))
    optimiser = torch.optim.AdamW(parameters.values(), 1e-3, weight_decay=0, fused=True)
    for _ in range(epochs):
        base.train()
        for rows in torch.randperm(len(x)).split(32):
            optimiser.zero_grad()
            outputs = forward(parameters, buffers, x[rows])
            (count * nn.functional.binary_cross_entropy_with_logits(outputs, y[rows].expand_as(outputs))).backward()
            optimiser.step()
        base.eval()
        with torch.no_grad():
            forward(parameters, buffers, valid_x)
