"""Strict loading. The libraries fill in what a checkpoint lacks; here that is an error."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from detoxeval.core.errors import ModelError, some


def load_pretrained(
    architecture: Any, folder: Path, unused: tuple[str, ...] = (), **settings: object
) -> Any:
    """Load a network. Weights with the `unused` prefixes affect no value, and may be absent."""
    network, report = architecture.from_pretrained(
        folder, dtype=torch.float32, local_files_only=True, output_loading_info=True, **settings
    )
    require_weights(folder, (key for key in report["missing_keys"] if not key.startswith(unused)))
    return network


def load_language_model(folder: Path, device: str, *, four_bit: bool = False) -> Any:
    """Load a model that writes: in 32 bits on a CPU, and on a GPU as saved or in 4 bits."""
    from transformers import (
        AutoConfig,
        AutoModelForCausalLM,
        AutoModelForSeq2SeqLM,
        BitsAndBytesConfig,
    )

    settings: dict[str, Any] = {"dtype": torch.float32 if device == "cpu" else "auto"}
    if four_bit:
        if not device.startswith("cuda") or not find_spec("bitsandbytes"):
            raise ModelError("`four_bit` needs CUDA, and `pip install 'detoxeval[four-bit]'`.")
        settings["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16
        )
    both_sides = AutoConfig.from_pretrained(folder, local_files_only=True).is_encoder_decoder
    architecture: Any = AutoModelForSeq2SeqLM if both_sides else AutoModelForCausalLM
    network, report = architecture.from_pretrained(
        folder, device_map=device, local_files_only=True, output_loading_info=True, **settings
    )
    require_weights(folder, report["missing_keys"])
    return network


def require_weights(folder: Path, missing: Iterable[str]) -> None:
    if keys := sorted(missing):
        raise ModelError(
            f"the checkpoint in {folder} lacks the weights {some(keys)}, so its scores would be "
            "random. Is it a model of this kind?"
        )


def load_tokenizer(folder: Path) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
    require_vocabulary(folder, tokenizer)
    return tokenizer


def require_vocabulary(folder: Path, tokenizer: Any) -> None:
    # Given a config alone, transformers builds a tokenizer that reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise ModelError(f"{folder} holds no tokenizer. Add its files, or name one in the config.")


def require_fit(tokenizer: Any, rows: int) -> None:
    """Refuse a tokenizer with more tokens than the model has `rows` of embeddings."""
    if tokenizer.vocab_size > rows:
        raise ModelError(
            f"the tokenizer has {tokenizer.vocab_size:,} tokens and the model only {rows:,}, "
            "so they do not belong together."
        )
