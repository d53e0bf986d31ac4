"""Devices, threads and memory, as all the torch models need them."""

import logging
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from detoxeval.core.errors import ModelError
from detoxeval.core.process import find_gpus, was_given_a_gpu
from detoxeval.models.base import Ids, Input, batches
from detoxeval.models.encoders.packed import PackedLayer, UnsupportedError
from detoxeval.models.linear import ROUNDING, HalfLinear, convert_to_int8, speed_up
from detoxeval.models.torch_settings import own_settings

_Tuned = TypeVar("_Tuned")
_Plain = TypeVar("_Plain")
_Result = TypeVar("_Result")

# On a CPU, small batches keep the activations in its cache. A GPU needs large ones to be busy.
_BUDGETS = {"cpu": 1_024, "mps": 8_192}
_CUDA_BUDGETS = (1_024, 65_536)
_CUDA_BYTES_A_TOKEN = 300_000  # Twice what the widest official model holds at its longest input.

# Beyond this many, Python's own lock would be what the threads wait for.
_MOST_WORKERS = 16

_SPARE_BITS = 2  # Four roundings in 8 bits take no more memory than the weights did in 32.

# Only CUDA has a class for this. The others raise a plain RuntimeError.
_OUT_OF_MEMORY = (
    "out of memory",  # MPS.
    "invalid buffer size",  # MPS, for one tensor that is too large.
    "can't allocate memory",  # A CPU.
    "not enough memory",
    "bad_alloc",
    "cublas_status_alloc_failed",
)


def find_device(requested: str) -> str:
    """The device that the config's `device` stands for in this process."""
    if requested.startswith("cuda") or (requested == "auto" and was_given_a_gpu()):
        device = "cuda" if requested == "auto" else requested
        if cause := cuda_fault(device):
            why = "This job was given a GPU" if requested == "auto" else f"'device' is {requested}"
            raise ModelError(
                f"{why}, which torch cannot use: {cause} To compute without one, set "
                "`device: cpu`, and on a cluster `cluster: {gpu: 0}`."
            )
        return device
    if requested == "mps" and not torch.backends.mps.is_available():
        raise ModelError("'device' is mps, which torch does not find on this machine.")
    if requested != "auto":
        return requested
    if torch.cuda.is_available():
        return find_device("cuda")
    if find_gpus("auto"):
        message = "Warning: this machine's GPU is not used: %s"
        logging.getLogger(__name__).warning(message, cuda_fault("cuda"))
    return "mps" if torch.backends.mps.is_available() else "cpu"


def cuda_fault(device: str) -> str | None:
    """A sentence on why torch cannot compute on a CUDA device, or None if it can."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA."
    try:
        with warnings.catch_warnings(action="ignore"):  # They repeat the error.
            torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        return f"{cause} (torch {torch.__version__} is built for CUDA {torch.version.cuda})."
    return None


def is_out_of_memory(error: RuntimeError) -> bool:
    message = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError) or any(s in message for s in _OUT_OF_MEMORY)


def describe_device(requested: str) -> str:
    if requested == "auto" and find_gpus("auto") and (cause := cuda_fault("cuda")):
        return f"there is a GPU, and torch CANNOT use it: {cause}"
    try:
        device = find_device(requested)
    except ModelError as error:
        return str(error)
    if device.startswith("cuda"):
        return f"{device}: {torch.cuda.device_count()} × {torch.cuda.get_device_name(device)}"
    return f"{device}, {torch.get_num_threads()} threads"


class Runtime:
    """The device and the threads that a model runs with.

    On a CPU each thread takes whole batches, so that none waits for another inside a layer.
    """

    def __init__(self, requested: str, *, most_workers: int = _MOST_WORKERS) -> None:
        # Each model that uses it has imported it by now. lite2 does not, and saves half a second.
        if transformers := sys.modules.get("transformers"):
            transformers.logging.set_verbosity_error()  # Its load reports become errors of ours.
            transformers.logging.disable_progress_bar()
        self.device = find_device(requested)
        self.must_not_pad, self._roundings = False, 1
        self._cores = torch.get_num_threads()
        self.workers = min(self._cores, most_workers) if self.device == "cpu" else 1

    def place(self, network: nn.Module) -> int:
        """Make `network` ready in 32 bits, and return its token budget."""
        network.to(device=self.device, dtype=torch.float32).eval().requires_grad_(False)
        speed_up(network, self.device)
        if not self.device.startswith("cuda"):
            return _BUDGETS[self.device]
        free, _ = torch.cuda.mem_get_info(self.device)
        return int(np.clip(free // _CUDA_BYTES_A_TOKEN, *_CUDA_BUDGETS))

    def make_fast(
        self,
        encoders: Sequence[nn.Module],
        calibrate: Callable[[], object],
        *,
        dithered: bool = False,
    ) -> None:
        """Give placed `encoders` the device's cheaper arithmetic.

        `calibrate` runs them, and on a CPU is called once in 32 bits. `dithered` trades
        a little more error in each value for far less in their mean, and needs `run`.
        """
        if self.device == "cpu":
            self.must_not_pad = not _fuse(encoders)
            spare_bits = _SPARE_BITS if dithered else 0
            convert_to_int8(encoders, calibrate, spare_bits)
            self._roundings = 1 << spare_bits
        else:
            halve(encoders)

    def run(
        self, network: Callable[[list[Ids]], _Result], sequences: Sequence[Ids], budget: int
    ) -> Iterator[tuple[list[int], _Result]]:
        """Call `network` until it has had all `sequences`. Gives each call's positions and result.

        A call gets at most `budget` tokens, and one rounding of the weights.
        """
        for rounding, share in self._by_rounding(sequences).items():
            for batch in batches([len(sequences[at]) for at in share], budget):
                for positions in self._at_once([share[at] for at in batch], sequences):
                    with self.inferring(rounding):
                        result = network([sequences[at] for at in positions])
                    yield positions, result

    def rows(self, network: Callable[[list[Ids]], Tensor], sequences: Sequence[Ids]) -> Tensor:
        """The row that `network` gives for each of `sequences`, which fit in memory together."""
        calls, results = zip(*self.run(network, sequences, sys.maxsize), strict=True)
        return torch.cat(results)[np.argsort(np.concatenate(calls)).tolist()]

    def _by_rounding(self, sequences: Sequence[Ids]) -> dict[int, list[int]]:
        """The positions that each rounding takes. A sequence's own tokens decide, and no others."""
        shares = defaultdict(list)
        for at, ids in enumerate(sequences):
            shares[zlib.crc32(ids.astype("<i4").tobytes()) % self._roundings].append(at)
        return shares

    def _at_once(self, positions: list[int], sequences: Sequence[Ids]) -> list[list[int]]:
        """The runs of `positions` that the network may take in one call.

        On the plain path, padding changes the last bits, which any rounding would magnify.
        """
        if not self.must_not_pad:
            return [positions]
        return [list(alike) for _, alike in groupby(positions, lambda at: len(sequences[at]))]

    @contextmanager
    def inferring(self, rounding: int = 0) -> Iterator[None]:
        """Run without gradients on a worker's share of the cores, raising `MemoryError`."""
        torch.get_num_threads()  # A new thread takes the default at its first call of torch.
        torch.set_num_threads(self._cores // self.workers)
        before = ROUNDING.set(rounding)
        try:
            with own_settings(self.device), torch.inference_mode():
                yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise
        finally:
            ROUNDING.reset(before)
            torch.set_num_threads(self._cores)


def halve(encoders: Sequence[nn.Module]) -> None:
    """Make `encoders` multiply in 16-bit floats, and attend in them too on the tuned path."""
    for layer in _fuse(encoders):
        layer.halve()
    for linear in (module for encoder in encoders for module in encoder.modules()):
        if isinstance(linear, nn.Linear) and linear.weight.dtype == torch.float32:
            linear.half().__class__ = HalfLinear


def _fuse(encoders: Sequence[nn.Module]) -> list[PackedLayer]:
    layers = [
        each for encoder in encoders for each in encoder.modules() if isinstance(each, PackedLayer)
    ]
    for layer in layers:
        layer.fuse()
    return layers


def tuned_or_plain(tuned: Callable[[], _Tuned], plain: Callable[[], _Plain]) -> _Tuned | _Plain:
    """Build the tuned network, or the plain one if the tuned path does not take the files.

    Both give the same values. The plain path is the one that explains what is wrong.
    """
    try:
        return tuned()
    except UnsupportedError:
        pass
    return plain()


def pad(sequences: Sequence[Ids], pad_id: int, device: torch.device) -> dict[str, Tensor]:
    """A batch as transformers takes it: ids padded on the right, and their mask."""
    lengths = np.array([len(ids) for ids in sequences])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, pad_id, np.int64)
    padded[mask] = np.concatenate(sequences)
    return {
        "input_ids": torch.from_numpy(padded).to(device),
        "attention_mask": torch.from_numpy(mask.astype(np.int64)).to(device),
    }


def as_chats(tokenizer: Any, prompts: Sequence[str]) -> list[str]:
    """Each prompt as a user's message, with the special tokens that ask for the reply."""
    chats: list[str] = tokenizer.apply_chat_template(
        [[{"role": "user", "content": prompt}] for prompt in prompts],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
        date_string="26 Jul 2024",  # Llama's template would write today's into the prompt.
    )
    return chats


def calibration_triples() -> list[Input]:
    """The texts from which `precision: fast` learns a network's usual ranges.

    In each of the task's languages they are a polite output, its rude source and no reference.
    They are model-written and never a campaign's own, so no score depends on what else was
    submitted. To change them changes every fast value, and so needs a new name for the arithmetic.
    """
    lines = Path(__file__).with_name("calibration.tsv").read_text("utf-8").splitlines()
    return [(polite, rude, None) for rude, polite in (line.split("\t") for line in lines)]


def calibration_texts() -> list[Input]:
    """The same texts, one at a time."""
    return [(text,) for polite, rude, _ in calibration_triples() for text in (rude, polite)]
