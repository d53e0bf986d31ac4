"""Ways to multiply 8-bit integers. They give the same sums, and differ only in speed."""

import logging
import time
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from detoxeval.models.products import gives, product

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
    # The largest sums that AVX2 must hold in 16 bits: see `weight_rounding`.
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
