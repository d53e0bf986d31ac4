"""Set up a process of ours: its memory, and one GPU where no scheduler deals them."""

import atexit
import ctypes
import fcntl
import gc
import os
import platform
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from detoxeval.core.errors import ModelError
from detoxeval.core.files import writing


def collect_garbage_less() -> None:
    """Stop the collector from walking the libraries' objects over and over, and again at exit.

    Importing Snakemake or torch makes hundreds of thousands that never become garbage, and those
    walks are a quarter of a short command's time. The Python API leaves its host's as it is.
    """
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # As glibc's malloc.h numbers them.


def keep_freed_memory() -> None:
    """Stop glibc from giving each layer's activations back, only to ask for them page by page."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_TRIM_THRESHOLD, 256), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


VISIBLE = "CUDA_VISIBLE_DEVICES"

_NO_GPU = ("", "NoDevFiles")  # The second is SLURM's.


def find_gpus(device: str) -> list[str]:
    """The GPUs that `device` allows, as CUDA names them. Found without importing torch."""
    if device not in ("auto", "cuda"):
        return []
    if VISIBLE in os.environ:
        names = (name.strip() for name in os.environ[VISIBLE].split(","))
        return [name for name in names if name not in _NO_GPU and not name.startswith("-")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    # It fails where the tool is installed and there is no GPU, as on many login nodes.
    return [] if listing.returncode else listing.stdout.split()


def was_given_a_gpu() -> bool:
    """Whether a scheduler or the user has set a GPU aside for this process."""
    if VISIBLE in os.environ:
        return bool(find_gpus("auto"))
    return (
        bool(os.environ.get("SLURM_JOB_GPUS")) or os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"
    )


def has_apple_gpu() -> bool:
    return (platform.system(), platform.machine()) == ("Darwin", "arm64")


def has_bfloat16() -> bool:
    """Whether the processor multiplies in bfloat16 itself. Found without importing torch."""
    listing = Path("/proc/cpuinfo")
    return listing.is_file() and b"avx512_bf16" in listing.read_bytes().split()


@contextmanager
def claimed(gpus: list[str], folder: Path) -> Iterator[None]:
    """Wait for a GPU that no other job holds, and hide the rest from this process."""
    if len(gpus) < 2:  # Then a job takes all the cores, and so runs alone.
        yield
        return
    for position, gpu in cycle(enumerate(gpus)):
        with writing(folder):
            folder.mkdir(exist_ok=True)
            file = (folder / str(position)).open("ab")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
                continue
            except OSError as error:
                raise ModelError(
                    f"Cannot lock {file.name} ({error.strerror}), so jobs might share a GPU. "
                    f"Choose one with {VISIBLE}, or move the campaign to a local disk."
                ) from error
            os.environ[VISIBLE] = gpu
            yield
            return
