"""BERT, RoBERTa and XLM-R on packed sequences, as a classifier and as a sentence encoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.loading import load_tokenizer
from detoxeval.models.packed.layers import (
    Checkpoint,
    Layer,
    Pack,
    UnsupportedError,
    expect,
    read_settings,
    read_weights,
    require,
)

_ROBERTA = ("roberta", "xlm-roberta")


class Encoder(nn.Module):
    """The tuned encoder, which gives one vector for each sequence."""

    def __init__(self, config: Mapping[str, Any], weights: Checkpoint, prefix: str) -> None:
        super().__init__()
        if config.get("model_type") not in ("bert", *_ROBERTA):
            raise UnsupportedError(config.get("model_type"))
        expect(config, hidden_act="gelu", position_embedding_type="absolute", is_decoder=False)
        depth, heads, epsilon = require(
            config, "num_hidden_layers", "num_attention_heads", "layer_norm_eps"
        )
        self.pad_id = config.get("pad_token_id", 1) if config["model_type"] in _ROBERTA else None
        self.words, self.positions, self.types = (
            weights.take(f"{prefix}embeddings.{table}_embeddings.weight")
            for table in ("word", "position", "token_type")
        )
        self.norm = weights.norm(f"{prefix}embeddings.LayerNorm", epsilon)
        self.layers = nn.ModuleList(
            Layer(weights, f"{prefix}encoder.layer.{at}", heads, epsilon) for at in range(depth)
        )

    def forward(self, sequences: Sequence[Ids], *, first_only: bool) -> Tensor:
        """The last state of each sequence's first token, or else the mean of its tokens' states."""
        pack, states = self.embed(sequences)
        for layer in self.layers:
            states = layer(states, pack, first_only=first_only and layer is self.layers[-1])
        return states if first_only else torch.cat([run.mean(1) for run in pack.split(states)])

    def embed(self, sequences: Sequence[Ids]) -> tuple[Pack, Tensor]:
        pack = Pack(sequences, self.words.device)
        places = torch.from_numpy(np.concatenate([self._places(ids) for ids in sequences]))
        embedded = self.words[pack.ids] + self.types[0]
        return pack, self.norm(embedded + self.positions[places.to(embedded.device)])

    def _places(self, ids: Ids) -> Any:
        if self.pad_id is None:
            return np.arange(len(ids))
        # RoBERTa counts from its pad id, and skips a pad token that the text spells out.
        real = ids != self.pad_id
        return real.cumsum() * real + self.pad_id


class PackedClassifier(nn.Module):
    """The tuned classifier, which gives the logits of each sequence."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = read_settings(folder / "config.json")
        self.problem_type = config.get("problem_type")
        weights = Checkpoint(read_weights(folder))
        if config.get("model_type") in _ROBERTA:
            prefix, pool, decide = "roberta.", "classifier.dense", "classifier.out_proj"
        else:
            prefix, pool, decide = "bert.", "bert.pooler.dense", "classifier"
        self.encoder = Encoder(config, weights, prefix)
        self.head = nn.Sequential(weights.linear(pool), nn.Tanh(), weights.linear(decide))
        self.vocabulary = len(self.encoder.words)
        weights.finish(f"{prefix}embeddings.position_ids", f"{prefix}pooler.")

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        logits: Tensor = self.head(self.encoder(sequences, first_only=True))
        return logits


_POOLED = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_TRANSFORMER = {
    "do_lower_case": False,
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_DENSE = _POOLED | {"bias": True, "activation_function": "torch.nn.modules.activation.Tanh"}
_OLD_POOLING = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}
_FORMS = [
    ["Transformer", "Pooling", *dense, *normalize]
    for dense in ([], ["Dense"])
    for normalize in ([], ["Normalize"])
]


class PackedEmbedder(nn.Module):
    """The tuned embedder: an encoder, pooling, and optionally a dense layer and a norm."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        parts = _parts(folder)
        base = parts["Transformer"]
        settings = read_settings(base / "sentence_bert_config.json")
        _only(settings, _TRANSFORMER, "max_seq_length")
        self.first_only = _pooling(read_settings(parts["Pooling"] / "config.json")) == "cls"
        self.normalised = "Normalize" in parts
        if self.normalised and (path := parts["Normalize"] / "config.json").is_file():
            _only(read_settings(path), _POOLED)
        self.head = _dense(parts["Dense"]) if "Dense" in parts else nn.Identity()
        config, weights = read_settings(base / "config.json"), Checkpoint(read_weights(base))
        self.encoder = Encoder(config, weights, "")
        weights.finish("embeddings.position_ids", "pooler.")
        self._tokenizer = load_tokenizer(base)
        self.limit: int = settings.get("max_seq_length") or min(
            self._tokenizer.model_max_length, *require(config, "max_position_embeddings")
        )

    def tokenize(self, texts: list[str]) -> list[Ids]:
        encoded = self._tokenizer(texts, truncation=True, max_length=self.limit)
        return [np.array(ids, np.int32) for ids in encoded["input_ids"]]

    def offsets(self, texts: list[str]) -> list[Ids]:
        """For each text, the characters at which each of its tokens starts and ends, in turn."""
        encoded = self._tokenizer(
            texts, truncation=True, max_length=self.limit, return_offsets_mapping=True
        )
        return [np.array(places, np.int32).ravel() for places in encoded["offset_mapping"]]

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        embeddings: Tensor = self.head(self.encoder(sequences, first_only=self.first_only))
        return functional.normalize(embeddings) if self.normalised else embeddings


def _parts(folder: Path) -> dict[str, Path]:
    if (path := folder / "config_sentence_transformers.json").is_file():
        expect(
            read_settings(path),
            default_prompt_name=None,
            truncate_dim=None,
            model_type="SentenceTransformer",
        )
    modules = read_settings(folder / "modules.json")
    names = [module["type"].rpartition(".")[2] for module in modules]
    stock = all(module["type"].startswith("sentence_transformers.") for module in modules)
    if not stock or names not in _FORMS:
        raise UnsupportedError(names)
    return {name: folder / module["path"] for name, module in zip(names, modules, strict=True)}


def _pooling(settings: Mapping[str, Any]) -> str:
    modes = [
        value if key == "pooling_mode" else _OLD_POOLING.get(key)
        for key, value in settings.items()
        if key.startswith("pooling_mode") and value
    ]
    if modes not in (["cls"], ["mean"]):
        raise UnsupportedError(modes)
    return str(modes[0])


def _dense(folder: Path) -> nn.Module:
    _only(read_settings(folder / "config.json"), _DENSE, "in_features", "out_features")
    weights = Checkpoint(read_weights(folder))
    layer = weights.linear("linear")
    weights.finish()
    return nn.Sequential(layer, nn.Tanh())


def _only(settings: Mapping[str, Any], fixed: Mapping[str, object], *free: str) -> None:
    """Refuse settings that differ from `fixed`, or have a key neither there nor in `free`."""
    expect(settings, **fixed)
    if unknown := set(settings) - {*fixed, *free}:
        raise UnsupportedError(unknown)
