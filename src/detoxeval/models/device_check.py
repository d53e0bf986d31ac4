"""A model on a GPU is held to its values on the CPU, since a faulty kernel raises no error."""

import numpy as np

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Model

# Short texts of equal lengths get kernels of their own, and so do long ones.
_TEXTS = (
    "No",
    "Yes",
    "Go",
    "You are late",
    "You are rude",
    "We are here",
    "This damn train is late again, and nobody tells us why.",
    "Der Zug hat schon wieder Verspätung. Поезд снова опаздывает. 火车又晚点了。",
    "Please close the door when you leave, because it is cold outside. " * 8,
    "The referee saw nothing, and so the goal stood and we lost the match. " * 6,
)
# A tolerance, and how many inputs may exceed it where rounding alone may flip an error span.
_EXACT_LIMITS, _FAST_LIMITS = (1e-3, 1), (0.03, 3)


def require_same_values(
    model: Model, on_a_cpu: Model, *, texts: int, numbers: int | None, fast: bool, has_spans: bool
) -> None:
    """Refuse a model whose values for fixed inputs, each of so many `texts`, are not the CPU's.

    Only the first so many `numbers` of each value are compared.
    """
    inputs = [tuple(_TEXTS[at - back] for back in range(texts)) for at in range(len(_TEXTS))]
    found, expected = (
        each.compute(each.tokenize(inputs))[:, :numbers] for each in (model, on_a_cpu)
    )
    tolerance, flips = _FAST_LIMITS if fast else _EXACT_LIMITS
    differing = ~np.isclose(found, expected, tolerance, tolerance).all(1)
    if differing.sum() > (flips if has_spans else 0) or not np.isfinite(found).all():
        raise wrong_values(model.device, float(np.abs(found - expected).max()))


def wrong_values(device: str, difference: float) -> ModelError:
    return ModelError(
        f"its values on {device} differ from those on the CPU by up to {difference:.2g}, so its "
        "scores would be wrong. Try another version of torch or of the driver, or `device: cpu`."
    )
