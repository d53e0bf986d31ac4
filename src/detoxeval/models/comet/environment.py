"""What a COMET checkpoint holds, and the environment of its own that runs it."""

import os
import subprocess
import sys
from pathlib import Path

import yaml
from platformdirs import user_data_path

from detoxeval.core.errors import ModelError

SETTINGS = "hparams.yaml"
WEIGHTS = "checkpoints/model.ckpt"


def encoder_name(folder: Path) -> str:
    """The model that a checkpoint names for the tokenizer and the config, which it lacks."""
    try:
        # This loader reads every value as text, so the tags that Lightning may write run nothing.
        return str(yaml.load((folder / SETTINGS).read_bytes(), yaml.BaseLoader)["pretrained_model"])
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        raise ModelError(
            f"{folder} is not a COMET model, which has {WEIGHTS} and a {SETTINGS} with "
            f"'pretrained_model' ({type(error).__name__}: {error})."
        ) from error


VARIABLE = "DETOXEVAL_COMET_PYTHON"

_READY = "ready"


def find_python() -> Path:
    if given := os.environ.get(VARIABLE):
        if not Path(given).is_file():
            raise ModelError(f"{VARIABLE} is {given}, and there is no such file.")
        return Path(given)
    if not (_folder() / _READY).exists():
        raise ModelError(
            "COMET models need an environment of their own. Create it with `detoxeval "
            f"setup-comet`, run with `--sdm conda`, or name a Python that has it in {VARIABLE}."
        )
    return _folder() / "bin/python"


def create(conda_file: Path) -> Path:
    """Create a venv with the packages that the conda file gives to pip, and return its Python."""
    entries = yaml.safe_load(conda_file.read_bytes())["dependencies"]
    packages = next(entry["pip"] for entry in entries if isinstance(entry, dict))
    folder, python = _folder(), _folder() / "bin/python"
    steps = {
        # Anew, since one that another Python made would be left half of each.
        "create the environment": [sys.executable, "-m", "venv", "--clear", str(folder)],
        "install the packages": [str(python), "-I", "-m", "pip", "install", "--quiet", *packages],
    }
    for purpose, command in steps.items():
        print(f"About to {purpose} in {folder}", flush=True)
        if subprocess.run(command, check=False).returncode:
            raise ModelError(
                f"Cannot {purpose}: see the error above. COMET needs Python 3.12 or older. "
                "With a newer one, use `--sdm conda`."
            )
    (folder / _READY).touch()
    return python


def _folder() -> Path:
    return user_data_path("detoxeval") / "comet"
