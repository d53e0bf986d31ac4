"""Round a layer's weights to 8 bits, so that no processor saturates and little error is shared."""

from itertools import pairwise

import torch
from torch import Tensor

from detoxeval.models.integer_kernels import LARGEST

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
