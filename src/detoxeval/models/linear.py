"""Linear layers, where nearly all the time goes: in 32-bit floats, in 16, and in 8-bit integers.

A transformer's activations have a few huge channels, which would leave the rest few levels. So
each channel is centred and scaled, and blocks of channels are mixed by a rotation, which spreads
any peak. The weights undo all three. Each token has its own scale, so no value depends on a batch.

One rounding of the weights errs alike for all texts of a language, and so moves their mean score.
A layer can therefore hold several roundings whose errors cancel, among which the texts are shared.
"""

import logging
import math
import platform
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.core.process import has_bfloat16


class OneDnnLinear(nn.Linear):
    """A linear layer on oneDNN, since torch's default, MKL, can run at half speed on AMD."""

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self.weight, self.bias)


class HalfLinear(nn.Linear):
    """A linear layer in 16-bit floats, inside a network that expects 32 bits."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.half()).float()


class Bfloat16Linear(nn.Linear):
    """A linear layer that rounds its input, its weights and their product to bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        sums = self._multiply(input.bfloat16()).float()
        return sums if self.bias is None else sums.add_(self.bias)

    def _multiply(self, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.weight)


class EmulatedBfloat16Linear(Bfloat16Linear):
    """The same for a processor without bfloat16, on which torch's own emulation is slow."""

    def _multiply(self, rows: Tensor) -> Tensor:
        return product(rows.float(), self.weight.float()).bfloat16()


def convert_to_bfloat16(weights: Iterable[tuple[nn.Linear, Tensor]]) -> None:
    """Turn linear layers, each given with its weights, to bfloat16."""
    form = Bfloat16Linear if has_bfloat16() else EmulatedBfloat16Linear
    if form is EmulatedBfloat16Linear:
        logging.getLogger(__name__).warning(
            "Warning: this processor lacks the bfloat16 that was planned, so the classifier "
            "emulates it and saves no time. `precision: fast-float32` suits this processor."
        )
    for layer, weight in weights:
        layer.weight = nn.Parameter(weight.to(torch.bfloat16, copy=True), requires_grad=False)
        layer.__class__ = form


def speed_up(module: nn.Module, device: str) -> None:
    """Swap the plain linear layers of `module`, in place, for the fastest form in 32 bits."""
    if device == "cpu":
        for layer in (layer for layer in module.modules() if type(layer) is nn.Linear):
            layer.__class__ = OneDnnLinear


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` on a CPU, by oneDNN if that works."""
    return (_by_one_dnn if _has_one_dnn() else functional.linear)(rows, weight, bias)


def gelu_in_place(values: Tensor) -> Tensor:
    result: Tensor = getattr(torch.ops.aten, "gelu_", functional.gelu)(values)
    return result


def gives(expected: Tensor, compute: Callable[[], Tensor]) -> bool:
    """Whether one of torch's private operators is still there, and still means the same."""
    try:
        return torch.allclose(compute(), expected, rtol=1e-5, atol=1e-5)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _by_one_dnn(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(
        rows.contiguous(), weight, bias, "none", [], ""
    )
    return result


@cache
def _has_one_dnn() -> bool:
    rows, bias = torch.arange(16.0).view(4, 4), torch.arange(4.0)
    return platform.machine() in ("x86_64", "AMD64") and gives(
        functional.linear(rows, -rows, bias), lambda: _by_one_dnn(rows, -rows, bias)
    )


LARGEST = 127

Multiply = Callable[[Tensor], Tensor]
"""Rounds rows of numbers within ±`LARGEST`, which it may overwrite, and multiplies them."""
Kernel = Callable[[Tensor, Tensor], Multiply]
"""Prepares for weights of (output, input) integers, with a scale for each output."""

_SHIFT = 128
_FAR_SLOWER = 3


def by_one_dnn(weights: Tensor, scales: Tensor) -> Multiply:
    """Tuned for AVX2, VNNI and AMX, and for ARM where torch is built with its Compute Library."""
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    zeros = torch.zeros(len(weights), dtype=torch.int64)
    unshift = -_SHIFT * weights.sum(1, dtype=torch.int32) * scales  # Its rows must have no sign.

    def multiply(rows: Tensor) -> Tensor:
        # The cast to 16 bits is vectorised, and that straight to 8 is not.
        shifted = rows.add_(_SHIFT + 0.5).to(torch.int16).to(torch.uint8)
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(shifted, 1.0, 0, packed, scales, zeros, unshift),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return result

    return multiply


def by_torch(weights: Tensor, scales: Tensor) -> Multiply:
    """Tuned on some processors, and a plain loop on the others."""
    return lambda rows: torch._int_mm(rows.round_().to(torch.int8), weights.T) * scales


def by_floats(weights: Tensor, scales: Tensor) -> Multiply:
    """Works everywhere, and saves no time."""
    floats = weights * scales[:, None]
    return lambda rows: product(rows.round_(), floats)


@cache
def best_kernel() -> Kernel:
    """The first that gives the right sums here, and is no plain loop."""
    # The largest sums that AVX2 must hold in 16 bits: see `_within_16_bits`.
    weights = torch.tensor([[64, 64, 127, 0], [-127, 0, -127, 127]], dtype=torch.int8).repeat(
        256, 128
    )
    rows, scales = torch.full((128, 512), float(LARGEST)), torch.ones(512)
    floats = by_floats(weights, scales)

    def seconds(multiply: Multiply) -> float:
        start = time.process_time()
        multiply(rows.clone())
        return time.process_time() - start

    def is_fit(kernel: Kernel) -> bool:
        if not gives(floats(rows.clone()), lambda: kernel(weights, scales)(rows.clone())):
            return False
        theirs, plain = (min(map(seconds, [way] * 5)) for way in (kernel(weights, scales), floats))
        return theirs <= _FAR_SLOWER * plain

    if kernel := next(filter(is_fit, (by_one_dnn, by_torch)), None):
        return kernel
    logging.getLogger(__name__).warning(
        "Warning: torch has no fast 8-bit product on this processor, so `precision: fast` gives "
        "its usual values and saves no time."
    )
    return by_floats


_DIRECTIONS = 64
_DAMPING = 0.05
_PORTIONS = (0, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 15 / 16, 1)  # The last one's error is not made up for.


def round_weights(weights: Tensor, usual: Tensor, spare_bits: int) -> tuple[list[Tensor], Tensor]:
    """Several roundings of `weights` to integers, and the step of each output.

    There are `2 ** spare_bits` roundings, and their mean has that many more bits than each of them.
    `usual` are typical inputs, less their mean.
    """
    neighbours = weights[:, 0::2] + weights[:, 1::2]
    peaks = torch.maximum(weights.abs().amax(1), neighbours.abs_().amax(1))
    steps, count = peaks.clamp_(min=1e-12).div_(LARGEST), 1 << spare_bits
    fine = _round_across(weights * (count / steps[:, None]), usual, count * LARGEST)
    # Adding 0, 1, ..., count - 1 before the spare bits are cut off rounds up just often enough.
    # A weight's own higher bits say where it starts, so that no rounding errs all one way.
    start = fine >> spare_bits
    lifted = (((start + turn) & (count - 1)).add_(fine) for turn in range(count))
    return [(each >> spare_bits).to(torch.int8) for each in lifted], steps


def _round_across(levels: Tensor, usual: Tensor, largest: int) -> Tensor:
    """Round `levels`, so that the error lies across the main directions of the `usual` inputs.

    The texts of one language share directions, so a rounding error along those moves all their
    scores one way. The inputs are therefore rounded a portion at a time, and the weights of the
    rest make up for the error along the main directions, as in GPTQ (Frantar et al. 2023).
    """
    directions = _main_directions(usual)
    damping = (_DAMPING * directions.square().sum(1).mean() + 1e-12) * torch.eye(len(directions))
    integers = torch.empty(levels.shape, dtype=torch.int16)
    errors = torch.zeros(len(levels), len(directions))
    for start, end in pairwise(2 * round(share * levels.shape[1] / 2) for share in _PORTIONS):
        rest, own = directions[:, start:], directions[:, start:end]
        remedy = torch.linalg.inv(rest @ rest.T + damping) @ own
        rounded = _within_16_bits(torch.addmm(levels[:, start:end], errors, remedy), largest)
        errors.addmm_(levels[:, start:end] - rounded, own.T)
        integers[:, start:end] = rounded
    return integers


def _within_16_bits(levels: Tensor, largest: int) -> Tensor:
    """Round, so that each weight and each two neighbours together are at most `largest`.

    AVX2 adds two neighbouring products in 16 bits, and saturates. An input is at most 255, so the
    sum fits if two weights add up to `LARGEST`, or to one more where both are rounded up. This
    leaves half again as many levels as the usual 7 bits.
    """
    rounded = levels.round_().clamp_(-largest, largest)
    first, second = rounded[:, 0::2], rounded[:, 1::2]
    second.copy_((first + second).clamp_(-largest, largest).sub_(first))
    return rounded


def _main_directions(rows: Tensor) -> Tensor:
    """About the first principal directions of `rows`, each as long as their spread along it."""
    directions = torch.stack([part.mean(0) for part in rows.chunk(_DIRECTIONS)])
    for _ in range(2):  # Subspace iteration, from a start that needs no random numbers.
        directions = torch.linalg.qr(rows @ directions.T).Q.T @ rows
    return directions


_BLOCK = 32  # Larger blocks spread a peak further, and cost more.
_TINY = 1e-12
# oneDNN compiles code for each number of rows, and keeps it all in memory.
_ROWS_A_STEP = 32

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
        given = input.flatten(0, -2)
        rows = self._prepared(given, padding=-len(given) % _ROWS_A_STEP)
        peaks = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
        steps = peaks.clamp_(min=_TINY).div_(LARGEST)
        sums = self._multiply[ROUNDING.get()](rows.mul_(steps.reciprocal()))
        torch.addcmul(self._offset, sums, steps, out=sums)
        return torch.unflatten(sums[: len(given)], 0, input.shape[:-1])

    def _prepared(self, rows: Tensor, padding: int = 0) -> Tensor:
        """`rows` centred, scaled and rotated, and after them `padding` rows of zeros."""
        scaled = rows.new_empty(len(rows) + padding, rows.shape[1])
        torch.addcmul(self._shift, rows, self._gain, out=scaled[: len(rows)])
        scaled[len(rows) :] = 0
        return self._rotated(scaled)

    def _rotated(self, rows: Tensor) -> Tensor:
        return product(rows.reshape(-1, len(self._rotation)), self._rotation).view(rows.shape)


def convert_to_int8(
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
