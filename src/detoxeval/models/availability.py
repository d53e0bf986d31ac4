"""What this machine can run, and which models it can get."""

from pathlib import Path
from textwrap import shorten

from detoxeval.core.devices import find_gpus
from detoxeval.core.errors import ModelError
from detoxeval.models import hub
from detoxeval.models.folders import FolderDigests


def describe_device(requested: str) -> str:
    import torch

    from detoxeval.models.devices import cuda_fault, find_device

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
