"""The peers' training loop: one network at a time, from tensors in memory."""

import torch


def trained(model, optimiser, loss, x, y, batch):
    """Yields the network after each epoch, ready to predict. Without a `batch`, a step takes all rows."""
    while True:
        model.train()
        for rows in torch.randperm(len(x), device=x.device).split(batch) if batch else [slice(None)]:
            if len(inputs := x[rows]) > 1:
                optimiser.zero_grad()
                loss(model(inputs), y[rows]).backward()
                optimiser.step()
        yield model.eval()
