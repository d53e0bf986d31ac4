"""Strict loading. The libraries fill in what a checkpoint lacks; here that is an error."""

import json
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import AutoTokenizer

from detoxeval.core.errors import ModelError, some
from detoxeval.models.base import Ids
from detoxeval.models.device_check import wrong_values
from detoxeval.models.folders import DEBERTA, XLM_R, rebuilt_family
from detoxeval.models.torch_settings import own_settings

MAX_TOKENS = 512
"""The most that a classifier or a plain model reads."""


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

    config = AutoConfig.from_pretrained(folder, local_files_only=True)
    half = _half_type(device)
    is_bfloat16 = torch.bfloat16 in (config.dtype, config.get_text_config().dtype)
    as_saved = half if is_bfloat16 else "auto"
    settings: dict[str, Any] = {"dtype": torch.float32 if device == "cpu" else as_saved}
    if four_bit:
        if not device.startswith("cuda") or not find_spec("bitsandbytes"):
            raise ModelError("`four_bit` needs CUDA, and `pip install 'detoxeval[four-bit]'`.")
        settings["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=half
        )
    architecture: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    network, report = architecture.from_pretrained(
        folder, device_map=device, local_files_only=True, output_loading_info=True, **settings
    )
    require_weights(folder, report["missing_keys"])
    if device != "cpu":
        require_same_operations(network, device)
    return network


def _half_type(device: str) -> torch.dtype:
    """bfloat16, but for a GPU that only emulates it, as a T4 does."""
    if device.startswith("cuda"):
        with torch.cuda.device(device):
            if not torch.cuda.is_bf16_supported(including_emulation=False):
                return torch.float16
    return torch.bfloat16


_TRIAL_LENGTHS = (6, 40)
_SHARE_OF_THE_LARGEST = 0.05  # bfloat16 errs by up to 0.004 of it in one rounding.


def require_same_operations(network: Any, device: str) -> None:
    """Run a language model on fixed tokens, and hold its products and attention to the CPU's.

    The whole of it would not fit in the CPU's memory.
    """
    for length, is_padded in product(_TRIAL_LENGTHS, (False, True)):
        ids = torch.arange(4, 4 + length, device=network.device)
        inputs = {"input_ids": torch.stack([ids, ids.flip(0)])}
        if is_padded:  # Attention with a mask has other kernels.
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
            inputs["attention_mask"][0, -1] = 0
        if network.config.is_encoder_decoder:
            inputs["decoder_input_ids"] = inputs["input_ids"]
        with own_settings(device), torch.no_grad(), _RepeatOnTheCpu(device):
            logits = network(**inputs, use_cache=False).logits
        if logits.isnan().any():
            raise ModelError(
                f"it gives no numbers in {network.dtype} on {device}. Use a GPU that has bfloat16, "
                "or `device: cpu`."
            )


class _RepeatOnTheCpu(TorchFunctionMode):
    """Repeats the first product and the first attention of each shape, and compares them."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device, self._seen = device, set[tuple[object, ...]]()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func in (functional.linear, functional.scaled_dot_product_attention):
            shapes = (func, *(tensor.shape for tensor in args[:2]))
            if shapes not in self._seen:
                self._seen.add(shapes)
                named = {name: _on_the_cpu(value) for name, value in kwargs.items()}
                expected = func(*map(_on_the_cpu, args), **named)
                difference = float((_on_the_cpu(result) - expected).abs().max())
                if difference > _SHARE_OF_THE_LARGEST * expected.abs().max():
                    raise wrong_values(self._device, difference)
        return result


def _on_the_cpu(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.cpu().float() if value.is_floating_point() else value.cpu()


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


def token_ids(tokenizer: Any, texts: Iterable[str | None], limit: int, **how: bool) -> list[Ids]:
    """Each text's ids, cut to at most `limit`."""
    encoded = tokenizer(list(texts), truncation=True, max_length=limit, **how)
    return [np.array(ids, np.int32) for ids in encoded["input_ids"]]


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


_SENTENCEPIECE_FILES = {XLM_R: "sentencepiece.bpe.model", DEBERTA: "spm.model"}


def load_official_tokenizer(folder: Path) -> Any:
    """A tokenizer that gives the ids of transformers 4.35, which the official evaluator pins.

    Version 5 rebuilds XLM-R's and DeBERTa's from their vocabulary alone, with other steps before
    it. The ids then differ where a text has white space or an invisible character at an edge.
    """
    tokenizer, family = load_tokenizer(folder), rebuilt_family(folder)
    if family is None:
        return tokenizer
    backend = tokenizer.backend_tokenizer
    if (folder / "tokenizer.json").is_file():
        saved = _saved_steps(folder / "tokenizer.json")
        backend.normalizer, backend.pre_tokenizer = saved.normalizer, saved.pre_tokenizer
        return tokenizer
    table = _normalisation_table(folder / _SENTENCEPIECE_FILES[family])
    steps: list[Any] = [normalizers.Precompiled(table)] if table else []
    if family == DEBERTA:
        lowering = [normalizers.Lowercase()] if tokenizer.do_lower_case else []
        steps = [*lowering, normalizers.Strip(), *steps]
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
        backend.add_special_tokens([AddedToken(tokenizer.mask_token, lstrip=True, special=True)])
    backend.normalizer = normalizers.Sequence([*steps, normalizers.Replace(Regex(" {2,}"), " ")])
    return tokenizer


def _saved_steps(path: Path) -> Tokenizer:
    """A tokenizer with the file's steps and no vocabulary, which takes seconds to build."""
    saved, bare = json.loads(path.read_bytes()), json.loads(Tokenizer(models.Unigram()).to_str())
    steps = {step: saved.get(step) for step in ("normalizer", "pre_tokenizer")}
    tokenizer: Tokenizer = Tokenizer.from_str(json.dumps(bare | steps))
    return tokenizer


def _normalisation_table(path: Path) -> bytes:
    from sentencepiece import sentencepiece_model_pb2

    if not path.is_file():
        raise ModelError(f"{path.parent} has neither tokenizer.json nor {path.name}.")
    generated: Any = sentencepiece_model_pb2  # Its classes are made as it is imported.
    model = generated.ModelProto.FromString(path.read_bytes())
    return bytes(model.normalizer_spec.precompiled_charsmap)
