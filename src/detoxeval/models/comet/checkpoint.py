"""A COMET model's folder, as the library lays it out."""

from pathlib import Path

import yaml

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
