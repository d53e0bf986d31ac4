"""Linear layers in 8-bit integers, with far less error than plain rounding gives.

A transformer's activations have a few huge channels, which would leave the rest few levels. So
each channel is centred and scaled, and blocks of channels are mixed by a rotation, which spreads
any peak. The weights undo all three. Each token has its own scale, so no value depends on a batch.

One rounding of the weights errs alike for all texts of a language, and so moves their mean score.
A layer can therefore hold several roundings whose errors cancel, among which the texts are shared.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from detoxeval.models.integer_kernels import LARGEST, best_kernel
from detoxeval.models.products import product
from detoxeval.models.weight_rounding import round_weights

_BLOCK = 32  # Larger blocks spread a peak further, and cost more.
_TINY = 1e-12

ROUNDING = ContextVar("rounding", default=0)
"""Which rounding of the weights this thread multiplies by."""


class RotatedInt8Linear(nn.Linear):
    """A linear layer after `convert`."""

    def convert(self, usual: Tensor, spare_bits: int) -> None:
        """`usual` are rows of the input that it gets from the calibration texts."""
        centre, spread = usual.mean(0), usual.std(0)
        # A channel that was quiet in those few texts need not be in others.
        spread = spread.clamp(min=max(float(spread.median()) / 2, _TINY))
        norms = self.weight.square().sum(0).sqrt()
        # The square root shares a channel's excess evenly between the input and the weights.
        size = (spread / norms.clamp(min=max(float(norms.median()) / 100, _TINY))).sqrt()
        self._gain, self._shift = 1 / size, -centre / size
        self._offset = product(centre[None], self.weight, self.bias)[0]
        self._rotation = _hadamard(math.gcd(self.in_features, _BLOCK))
        weights = self._rotated(self.weight * size)
        roundings, steps = round_weights(weights, self._prepared(usual), spare_bits)
        self._multiply = [best_kernel()(integers, steps) for integers in roundings]
        self.weight = nn.Parameter(torch.empty(0), requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        rows = self._prepared(input.flatten(0, -2))
        peaks = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
        steps = peaks.clamp_(min=_TINY).div_(LARGEST)
        sums = self._multiply[ROUNDING.get()](rows.mul_(steps.reciprocal()))
        torch.addcmul(self._offset, sums, steps, out=sums)
        return torch.unflatten(sums, 0, input.shape[:-1])

    def _prepared(self, rows: Tensor) -> Tensor:
        return self._rotated(torch.addcmul(self._shift, rows, self._gain))

    def _rotated(self, rows: Tensor) -> Tensor:
        return product(rows.reshape(-1, len(self._rotation)), self._rotation).view(rows.shape)


def convert(
    modules: Sequence[nn.Module], calibrate: Callable[[], object], spare_bits: int = 0
) -> None:
    """Turn the linear layers of `modules` to integers, by what they get while `calibrate` runs.

    Each gets `2 ** spare_bits` roundings of its weights.
    """
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)
    layers = [
        each for module in modules for each in module.modules() if isinstance(each, nn.Linear)
    ]
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, given: seen[layer].append(given[0].flatten(0, -2).clone())
        )
        for layer in layers
    ]
    calibrate()
    for hook in hooks:
        hook.remove()
    tokens = {layer: sum(map(len, seen[layer])) for layer in layers}
    for layer in layers:
        # One that reads only each text's first token costs nothing, and its error counts most.
        if 4 * tokens[layer] > max(tokens.values()) and layer.in_features % 4 == 0:
            layer.__class__ = RotatedInt8Linear
            usual = torch.cat(seen.pop(layer))
            RotatedInt8Linear.convert(layer, usual, spare_bits)  # type: ignore[arg-type]


def _hadamard(size: int) -> Tensor:
    """The symmetric rotation that gives each of `size` channels an equal part in all."""
    rotation = torch.ones(1, 1)
    while len(rotation) < size:
        rotation = torch.kron(rotation, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return rotation / math.sqrt(size)
