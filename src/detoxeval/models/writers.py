"""Generators that run here: one model with a prompt, or a round trip through English."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from detoxeval.core.errors import ModelError
from detoxeval.models.generation import (
    ENGLISH,
    HINGLISH,
    TEXT,
    Generator,
    Written,
    without_thinking,
)
from detoxeval.models.linear import speed_up
from detoxeval.models.loading import load_language_model, load_tokenizer
from detoxeval.models.runtime import Runtime, as_chats


class Writer:
    """Loads a language model with its tokenizer, and generates text with it."""

    def __init__(
        self,
        folder: Path,
        runtime: Runtime,
        generation: Mapping[str, Any],
        *,
        chat: bool = False,
        four_bit: bool = False,
    ) -> None:
        self._runtime, self._generation = runtime, generation
        self.tokenizer = tokenizer = load_tokenizer(folder)
        self.network = load_language_model(folder, runtime.device, four_bit=four_bit)
        speed_up(self.network.eval(), runtime.device)
        self._causal = not self.network.config.is_encoder_decoder
        self._chat = chat and bool(tokenizer.chat_template)
        positions = getattr(self.network.config, "max_position_embeddings", None) or 10**6
        self._limit = min(tokenizer.model_max_length, positions, 10**6)
        if self._causal:
            tokenizer.padding_side = "left"
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def write(self, prompts: Sequence[str]) -> list[Written]:
        texts = as_chats(self.tokenizer, prompts) if self._chat else list(prompts)
        return self._generate(self.tokenizer(texts, add_special_tokens=not self._chat)["input_ids"])

    def translate(
        self, texts: Sequence[str], sources: Sequence[str], targets: Sequence[str]
    ) -> list[Written]:
        """Translate as NLLB does. Each row has its own two codes, so one batch serves all."""
        end, start = self.tokenizer.eos_token_id, self.network.config.decoder_start_token_id
        bare = self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]
        framed = [[self._code(code), *ids, end] for code, ids in zip(sources, bare, strict=True)]
        forced = torch.tensor([[start, self._code(code)] for code in targets])
        return self._generate(framed, decoder_input_ids=forced.to(self.network.device))

    def _code(self, code: str) -> int:
        token: int | None = self.tokenizer.convert_tokens_to_ids(code)
        if token is None or token == self.tokenizer.unk_token_id:
            raise ModelError(f"the translator has no language '{code}'. Give its code in `codes`.")
        return token

    def _generate(self, encoded: list[list[int]], **forced: torch.Tensor) -> list[Written]:
        kept = [
            ids if len(ids) <= self._limit else [*ids[: self._limit - 1], ids[-1]]
            for ids in encoded
        ]
        features = self.tokenizer.pad({"input_ids": kept}, return_tensors="pt")
        torch.manual_seed(zlib.crc32(repr(kept).encode()))  # For sampling, where it is asked for.
        with self._runtime.inferring():
            sequences = self.network.generate(
                **features.to(self.network.device),
                **forced,
                **{"pad_token_id": self.tokenizer.pad_token_id, **self._generation},
            )
        given = features["input_ids"] if self._causal else forced.get("decoder_input_ids")
        ends = self._generation.get("eos_token_id", self.network.generation_config.eos_token_id)
        ends = set(ends if isinstance(ends, list) else [ends])
        written = []
        new = sequences[:, 1 if given is None else given.shape[1] :].tolist()
        for prompt, ids in zip(encoded, new, strict=True):
            text = self.tokenizer.decode(ids, skip_special_tokens=True)
            # BART's settings force an end token into the last place that the limit leaves.
            ended = bool(ends & set(ids[: self._generation["max_new_tokens"] - 1]))
            whole = ended and len(prompt) <= self._limit
            written.append(Written(without_thinking(text), "ok" if whole else "cut_off"))
        return written


_CPU_BUDGET, _GPU_BUDGET = 2_048, 8_192


class _Local(Generator):
    def __init__(self, device: str, generation: Mapping[str, Any]) -> None:
        self.runtime = Runtime(device, most_workers=1)
        self.device = self.runtime.device
        budget = _CPU_BUDGET if self.device == "cpu" else _GPU_BUDGET
        self.budget = budget // generation.get("num_beams", 1)


class Prompted(_Local):
    """One model. The cue is a prompt, with `TEXT` where the source goes."""

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        fast: bool,
        *,
        generation: Mapping[str, Any],
        **form: bool,
    ) -> None:
        super().__init__(device, generation)
        self._writer = Writer(folders["weights"], self.runtime, generation, **form)

    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        return self._writer.write(
            [cue.replace(TEXT, source) for source, cue in zip(sources, cues, strict=True)]
        )


class Backtranslator(_Local):
    """Detoxifies by way of English. The cue is the language's code in NLLB, or `HINGLISH`."""

    def __init__(
        self, folders: Mapping[str, Path], device: str, fast: bool, *, generation: Mapping[str, Any]
    ) -> None:
        super().__init__(device, generation)
        self.writers = {
            part: Writer(folder, self.runtime, generation) for part, folder in folders.items()
        }

    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        rows = [Written(source) for source in sources]

        def step(chosen: Callable[[str], bool], write: Callable[..., list[Written]]) -> None:
            """Rewrite the chosen rows. One lost earlier stays lost, and keeps the first reason."""
            places = [at for at, cue in enumerate(cues) if chosen(cue) and rows[at].text.strip()]
            if places:
                results = write([rows[at].text for at in places], [cues[at] for at in places])
                for at, result in zip(places, results, strict=True):
                    earlier = rows[at].state
                    rows[at] = result if earlier == "ok" else result._replace(state=earlier)

        def foreign(cue: str) -> bool:
            return cue not in (ENGLISH, HINGLISH)

        step(foreign, lambda texts, codes: self._nllb(texts, codes, [ENGLISH] * len(codes)))
        step(HINGLISH.__eq__, lambda texts, _: self._mixed(texts, "Hinglish", "English"))
        step(bool, lambda texts, _: self.writers["weights"].write(texts))
        step(foreign, lambda texts, codes: self._nllb(texts, [ENGLISH] * len(codes), codes))
        step(HINGLISH.__eq__, lambda texts, _: self._mixed(texts, "English", "Hinglish"))
        return rows

    def _nllb(self, texts: list[str], sources: list[str], targets: list[str]) -> list[Written]:
        return self.writers["translator"].translate(texts, sources, targets)

    def _mixed(self, texts: list[str], source: str, target: str) -> list[Written]:
        return self.writers["hinglish"].write(
            [f"{source}:\n{text}\n\n{target}:\n" for text in texts]
        )
