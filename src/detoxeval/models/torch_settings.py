"""Torch's settings while our models load and compute, whatever the caller has chosen."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

# Not cuDNN's, which an H100 prefers. It builds a plan for each shape, and we have thousands.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@contextmanager
def own_settings(device: str = "cpu") -> Iterator[None]:
    """Compute without autocast or TF32, and with sound attention. Then restore the caller's."""
    with ExitStack() as stack:
        stack.enter_context(_PROCESS)
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if device == "mps" and torch.__version__ < "2.12":
            stack.enter_context(_ContiguousAttention())
        yield


class _ProcessSettings:
    """The settings that all threads share. The first to enter sets them, and the last restores."""

    def __init__(self) -> None:
        self._lock, self._inside, self._stack = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                with ExitStack() as stack:  # If one fails, those before it are undone.
                    stack.enter_context(_full_precision())
                    stack.enter_context(_full_precision_in_convolutions())
                    stack.enter_context(sdpa_kernel(_ATTENTION))
                    self._stack = stack.pop_all()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._stack.close()


_PROCESS = _ProcessSettings()


@contextmanager
def _full_precision() -> Iterator[None]:
    """Multiply in all 32 bits. TF32 moves scores by about 1e-3."""
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    backends = [library.matmul for library in libraries]
    chosen = [backend.fp32_precision for backend in backends]
    # Torch has an older switch too, which it refuses to read while one of these contradicts it.
    for backend in backends:
        backend.fp32_precision = "ieee"
    older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for backend, precision in zip(backends, chosen, strict=True):
            backend.fp32_precision = "none"  # It may only have followed the general setting.
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision


@contextmanager
def _full_precision_in_convolutions() -> Iterator[None]:
    """Some models have a few, and on CUDA those take TF32 by default."""
    general: Any = torch.backends
    with ExitStack() as stack:
        # From the general to the particular, so that a setting that only follows is not touched.
        for backend in (general, general.cudnn, general.cudnn.conv, general.mkldnn.conv):
            if (chosen := backend.fp32_precision) != "ieee":
                stack.callback(setattr, backend, "fp32_precision", chosen)
                backend.fp32_precision = "ieee"
        yield


class _ContiguousAttention(TorchFunctionMode):
    """Before torch 2.12, MPS attends wrongly with a transposed query of at most 8 tokens.

    That is pytorch's issue 181133. A mode also reaches the attention inside transformers.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is functional.scaled_dot_product_attention:
            args = [*(tensor.contiguous() for tensor in args[:3]), *args[3:]]
        return func(*args, **kwargs or {})
