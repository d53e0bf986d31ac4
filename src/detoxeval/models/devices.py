"""What this machine can run on, and which models it can get."""

import logging
import warnings
from pathlib import Path
from textwrap import shorten

import torch

from detoxeval.core.errors import ModelError
from detoxeval.core.process import find_gpus, was_given_a_gpu
from detoxeval.models import hub
from detoxeval.models.folders import FolderDigests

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
    import torch

    if requested == "auto" and find_gpus("auto") and (cause := cuda_fault("cuda")):
        return f"there is a GPU, and torch CANNOT use it: {cause}"
    try:
        device = find_device(requested)
    except ModelError as error:
        return str(error)
    if device.startswith("cuda"):
        return f"{device}: {torch.cuda.device_count()} × {torch.cuda.get_device_name(device)}"
    return f"{device}, {torch.get_num_threads()} threads"


def describe_model(name: str, revision: str | None, root: Path) -> str:
    """Say whether a model is local, downloaded and sound, or reachable.

    Only its small files are fetched: a hub may know a name and not serve its files.
    """
    if (root / Path(name).expanduser()).is_dir():
        return "a local folder"
    try:
        folder = hub.fetch(name, hub.resolve(name, revision))
    except ModelError as error:
        return f"NOT reachable ({shorten(str(error.__cause__ or error), 56, placeholder=' …')})"
    try:
        hub.verify(folder, FolderDigests())
    except ModelError as error:
        return f"DAMAGED. {error}"
    weights = any(path.suffix in (".safetensors", ".bin") for path in folder.iterdir())
    return "downloaded" if weights else "reachable"
