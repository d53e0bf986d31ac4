"""A sentence-transformers model: text → embedding."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.fast import calibration
from detoxeval.models.loading import load_pretrained, require_vocabulary
from detoxeval.models.packed.bert import PackedEmbedder
from detoxeval.models.runtime import Runtime, pad, tuned_or_plain


class PlainEmbedder(nn.Module):
    """The network as sentence-transformers runs it, where `PackedEmbedder` cannot."""

    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        super().__init__()
        if not (folder / "modules.json").is_file():
            raise ModelError(
                f"{folder} has no modules.json, so it is not a sentence-transformers model and "
                "does not say how its tokens are pooled."
            )
        self.network = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
        encoder: Any = getattr(self.network[0], "auto_model", None)
        if encoder is None or self.network.default_prompt_name:
            raise ModelError("only embedders that start with a transformer and no prompt can run.")
        self.encoder = encoder
        self.limit: int = self.network.max_seq_length or sys.maxsize
        require_vocabulary(folder, self.network.tokenizer)
        # sentence-transformers hides the load report. Weights are mapped, so asking again is cheap.
        subfolder = json.loads((folder / "modules.json").read_text())[0]["path"]
        load_pretrained(type(encoder), folder / subfolder, unused=("pooler.",))

    def tokenize(self, texts: list[str]) -> list[Ids]:
        features = self.network.preprocess(list(texts))
        padded = features["input_ids"].numpy().astype(np.int32)
        masks = features["attention_mask"].numpy().astype(bool)
        return [ids[mask] for ids, mask in zip(padded, masks, strict=True)]

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        features = pad(sequences, self.network.tokenizer.pad_token_id, self.network.device)
        embeddings: Tensor = self.network(features)["sentence_embedding"]
        return embeddings[:, : self.network.truncate_dim]


class Embedder:
    """The `Model` that embeds texts, on the tuned path if it can."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        runtime = Runtime(device)
        folder = folders["weights"]
        self.network = tuned_or_plain(lambda: PackedEmbedder(folder), lambda: PlainEmbedder(folder))
        self._runtime, self.device, self.workers = runtime, runtime.device, runtime.workers
        self.budget = runtime.place(self.network)
        self.tokenizes_ahead = self.device != "cpu"
        if fast:
            usual = self.tokenize(calibration.singles())
            # Not dithered: where two texts share a rounding, its error cancels in their cosine.
            runtime.make_fast([self.network.encoder], lambda: self.compute(usual))

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        return [(ids,) for ids in self.network.tokenize([str(text) for (text,) in inputs])]

    def at_limit(self, tokens: Tokens) -> bool:
        return len(tokens[0]) >= self.network.limit

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        return self._runtime.rows(self.network, [ids for (ids,) in batch]).cpu().numpy()
