"""The linear layer, where nearly all the time goes, in the fastest form for each precision."""

import platform

import torch
from torch import Tensor, nn

from detoxeval.core.errors import ModelError

_INT8_MAX = 127


class OneDnnLinear(nn.Linear):
    """A linear layer on oneDNN, since torch's default, MKL, can run at half speed on AMD."""

    def forward(self, input: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            input.contiguous(), self.weight, self.bias, "none", [], ""
        )
        return product


class Int8Linear(nn.Linear):
    """A linear layer in 8-bit integers.

    Each token has its own scale, so a text's value does not depend on the rest of its batch.
    """

    def convert(self) -> None:
        integers, scales = _to_int8(self.weight)
        self.weight, self.scales = nn.Parameter(integers, requires_grad=False), scales.T

    def forward(self, input: Tensor) -> Tensor:
        integers, scales = _to_int8(input.flatten(0, -2))
        product = torch._int_mm(integers, self.weight.T).float().mul_(scales)
        offset = self.scales.new_zeros(()) if self.bias is None else self.bias
        torch.addcmul(offset, product, self.scales, out=product)
        return torch.unflatten(product, 0, input.shape[:-1])


class HalfLinear(nn.Linear):
    """A linear layer in 16-bit floats. Norms, attention and sums stay in 32 bits."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.half()).float()


def has_fast_int8() -> bool:
    """Whether the processor has VNNI, without which torch multiplies integers in a plain loop."""
    return bool(torch.cpu._is_vnni_supported())


def speed_up(module: nn.Module, device: str, *, fast: bool) -> None:
    """Swap the plain linear layers of `module`, in place, for the device's fastest form."""
    if fast and device == "cpu" and not has_fast_int8():
        raise ModelError(
            "`precision: fast` needs a GPU or a processor with AVX-512 VNNI, and would be slower "
            "here. Remove that key."
        )
    one_dnn = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
    for layer in (layer for layer in module.modules() if type(layer) is nn.Linear):
        if fast and device == "cpu":
            layer.__class__ = Int8Linear
            Int8Linear.convert(layer)  # type: ignore[arg-type]
        elif fast:
            layer.half().__class__ = HalfLinear
        elif device == "cpu" and one_dnn:
            layer.__class__ = OneDnnLinear


def _to_int8(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(1, keepdim=True).clamp_(min=1e-12).div_(_INT8_MAX)
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales
