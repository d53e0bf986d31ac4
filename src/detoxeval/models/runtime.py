"""Devices, threads and memory, as all the torch models need them."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from detoxeval.models.base import Ids, batches
from detoxeval.models.devices import find_device, is_out_of_memory
from detoxeval.models.fast import int8
from detoxeval.models.packed.layers import Layer, UnsupportedError
from detoxeval.models.products import HalfLinear, speed_up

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


class Runtime:
    """The device and the threads that a model runs with.

    On a CPU each thread takes whole batches, so that none waits for another inside a layer.
    """

    def __init__(self, requested: str, *, most_workers: int = _MOST_WORKERS) -> None:
        import transformers

        transformers.logging.set_verbosity_error()  # Its load reports become errors of ours.
        transformers.logging.disable_progress_bar()
        self.device = find_device(requested)
        self._must_not_pad, self.roundings = False, 1
        self._cores = torch.get_num_threads()
        self.workers = min(self._cores, most_workers) if self.device == "cpu" else 1
        if self.device.startswith("cuda"):
            torch.set_float32_matmul_precision("highest")  # TF32 moves scores by about 1e-3.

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

        `calibrate` runs them, and is called once while they still have 32 bits. `dithered` trades
        a little more error in each value for far less in their mean, and needs `run`.
        """
        if self.device == "cpu":
            self._must_not_pad = not _fuse(encoders)
            spare_bits = _SPARE_BITS if dithered else 0
            int8.convert(encoders, calibrate, spare_bits)
            self.roundings = 1 << spare_bits
        else:
            calibrate()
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
            shares[zlib.crc32(ids.astype("<i4").tobytes()) % self.roundings].append(at)
        return shares

    def _at_once(self, positions: list[int], sequences: Sequence[Ids]) -> list[list[int]]:
        """The runs of `positions` that the network may take in one call.

        On the plain path, padding changes the last bits, which rounding to 8 bits would magnify.
        """
        if not self._must_not_pad:
            return [positions]
        return [list(alike) for _, alike in groupby(positions, lambda at: len(sequences[at]))]

    @contextmanager
    def inferring(self, rounding: int = 0) -> Iterator[None]:
        """Run without gradients on a worker's share of the cores, raising `MemoryError`."""
        torch.get_num_threads()  # A new thread takes the default at its first call of torch.
        torch.set_num_threads(self._cores // self.workers)
        before = int8.ROUNDING.set(rounding)
        try:
            with torch.inference_mode():
                yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise
        finally:
            int8.ROUNDING.reset(before)
            torch.set_num_threads(self._cores)


def halve(encoders: Sequence[nn.Module]) -> None:
    """Make `encoders` multiply in 16-bit floats, and attend in them too on the tuned path."""
    for layer in _fuse(encoders):
        layer.halve()
    for linear in (module for encoder in encoders for module in encoder.modules()):
        if isinstance(linear, nn.Linear) and linear.weight.dtype == torch.float32:
            linear.half().__class__ = HalfLinear


def _fuse(encoders: Sequence[nn.Module]) -> list[Layer]:
    layers = [each for encoder in encoders for each in encoder.modules() if isinstance(each, Layer)]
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
