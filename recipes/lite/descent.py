"""Gradient descent for the small networks."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from detoxeval.models.lite.heads import Array


def descend(
    network: nn.Module,
    loss: Callable[[list[int]], Tensor],
    *,
    examples: int,
    epochs: int,
    batch_size: int,
    rate: float,
) -> None:
    """Train `network` in place with AdamW. `loss` is given the positions of a batch."""
    batches = [batch for _ in range(epochs) for batch in torch.randperm(examples).split(batch_size)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        loss(batch.tolist()).backward()
        optimiser.step()
        schedule.step()


def exported(name: str, hidden: nn.Linear, output: nn.Linear) -> dict[str, Array]:
    """The weights of two layers, in the form that `perceptron` reads."""
    tensors = {
        "hidden": hidden.weight.T,
        "hidden_bias": hidden.bias,
        "output": output.weight.T,
        "output_bias": output.bias,
    }
    return {f"{name}.{part}": np.array(tensor.detach().numpy()) for part, tensor in tensors.items()}
