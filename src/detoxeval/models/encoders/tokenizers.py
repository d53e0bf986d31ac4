"""Tokenizers that give the ids of transformers 4.35, which the official evaluator pins.

Version 5 rebuilds XLM-R's and DeBERTa's from their vocabulary alone, with other steps before it.
The ids then differ where a text has white space or an invisible character at an edge.
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from detoxeval.core.errors import ModelError
from detoxeval.models.corrections import DEBERTA, XLM_R, rebuilt_family
from detoxeval.models.loading import load_tokenizer

_SENTENCEPIECE_FILES = {XLM_R: "sentencepiece.bpe.model", DEBERTA: "spm.model"}


def load_official_tokenizer(folder: Path) -> Any:
    """A folder's tokenizer, with the steps that its files prescribe."""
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
        steps = [*[normalizers.Lowercase()] * tokenizer.do_lower_case, normalizers.Strip(), *steps]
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
