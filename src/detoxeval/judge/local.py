"""A judge that runs here: the probability of each answer from one pass. Training uses it too."""

import copy
import operator
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers.cache_utils import (
    DummyLayer,
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
)

from detoxeval.core.errors import ModelError
from detoxeval.judge.questions import STATES, UNPARSABLE, Prompter
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.encoders.packed import read_weights
from detoxeval.models.kinds import JUDGE_ON_A_CPU
from detoxeval.models.linear import speed_up
from detoxeval.models.loading import load_language_model, load_tokenizer, require_weights
from detoxeval.models.runtime import Runtime, as_chats, pad

_SHAREABLE_LAYERS = {DynamicLayer, DynamicSlidingWindowLayer, DummyLayer}


class Options:
    """Encodes a question's prompts, and reads the probabilities of its possible answers.

    An answer is followed only to the token that sets it apart: 'text', then '1' or '2'.
    """

    def __init__(self, tokenizer: Any, template: str, answers: Sequence[str], chat: bool) -> None:
        if chat and not tokenizer.chat_template:
            raise ModelError(
                "its tokenizer has no chat template. For a base model, set chat: false."
            )
        self._tokenizer, self._chat = tokenizer, chat
        self._prompter = Prompter(template, tokenizer.get_added_vocab())
        spelled = [answer if chat or template[-1].isspace() else f" {answer}" for answer in answers]
        whole = [self._after("Answer:", text) for text in spelled]
        self._paths = [
            tokens[: 1 + max(_shared(tokens, other) for other in whole if other is not tokens)]
            for tokens in whole
        ]
        self._stem = max((path[:-1] for path in self._paths), key=len)
        distinct = len(set(map(tuple, self._paths))) == len(answers)
        if not distinct or any(path[:-1] != self._stem[: len(path) - 1] for path in self._paths):
            raise ModelError(f"its tokens do not tell {list(answers)} apart in one pass.")
        first, second = self.encode([("a", "a"), ("9", "9")])
        # The last token before a text may merge with the text's first characters.
        self._prefix = first[: max(0, _shared(first.tolist(), second.tolist()) - 1)]

    def encode(self, inputs: Sequence[Input]) -> list[Ids]:
        prompts = [self._prompter(texts) for texts in inputs]
        if self._chat:
            prompts = list(map(_without_thinking, as_chats(self._tokenizer, prompts)))
        encoded = self._tokenizer(prompts, add_special_tokens=not self._chat)["input_ids"]
        return [np.array([*ids, *self._stem], np.int32) for ids in encoded]

    def read_prefix(self, network: Any) -> Any:
        """The network's memory of what all prompts begin with, if they can share it.

        A hybrid model's layers also keep a state, which they change in place.
        """
        if not len(self._prefix):
            return None
        ids = torch.from_numpy(self._prefix.astype(np.int64))[None].to(network.device)
        memory = network(ids, use_cache=True, logits_to_keep=1).get("cache")
        if type(memory) is DynamicCache and set(map(type, memory.layers)) <= _SHAREABLE_LAYERS:
            return memory
        return None

    def log_probabilities(self, network: Any, prompts: Sequence[Ids], memory: Any) -> Tensor:
        """Each answer's log-probability out of the whole vocabulary: prompts × answers.

        `memory` is from `read_prefix`.
        """
        known = len(self._prefix)
        if memory is None or any((ids[:known] != self._prefix).any() for ids in prompts):
            known, memory = 0, None
        else:
            memory = copy.copy(memory)
            memory.layers = [copy.copy(layer) for layer in memory.layers]
            memory.batch_repeat_interleave(len(prompts))
        features = pad(prompts, 0, network.device)
        lengths = [len(ids) for ids in prompts]
        kept = max(lengths) - min(lengths) + len(self._stem) + 1
        logits = network(
            input_ids=features["input_ids"][:, known:],
            attention_mask=features["attention_mask"],
            cache=memory,
            use_cache=memory is not None,
            logits_to_keep=kept,
        ).logits[:, -kept:]
        starts = [length - min(lengths) for length in lengths]
        steps = torch.stack(
            [row[at : at + len(self._stem) + 1] for row, at in zip(logits, starts, strict=True)]
        )
        steps = steps.float().log_softmax(-1)
        return torch.stack([steps[:, range(len(path)), path].sum(1) for path in self._paths], 1)

    def likeliest_start(self, network: Any, prompt: Ids) -> str:
        """The token with which the network would begin its reply."""
        features = pad([prompt[: len(prompt) - len(self._stem)]], 0, network.device)
        return str(self._tokenizer.decode(network(**features).logits[0, -1].argmax()))

    def _after(self, context: str, text: str) -> list[int]:
        """The tokens of `text` after `context`. SentencePiece reads a first word otherwise."""
        if not text.startswith(" "):
            context += "\n"
        before, both = (
            self._tokenizer.encode(part, add_special_tokens=False)
            for part in (context, context + text)
        )
        return list(both[_shared(before, both) :])


def opens_a_think_block(folder: Path) -> bool:
    """Whether a model's chat template ends inside a think block."""
    (chat,) = as_chats(load_tokenizer(folder), ["?"])
    return _without_thinking(chat) != chat


def _without_thinking(chat: str) -> str:
    """Close a think block that a reasoning model's template opens, so that the answer is next."""
    return f"{chat.rstrip()}\n\n</think>\n\n" if chat.rstrip().endswith("<think>") else chat


def _shared(first: list[int], second: list[int]) -> int:
    """The length of their common prefix."""
    return sum(takewhile(bool, map(operator.eq, first, second)))


# The least probability that the answers must hold together, out of all that a model could write.
# Below it, their shares say how a model would misspell its first word, and nothing of its verdict.
_LEAST_CHANCE = 0.01
_TRIAL_PAIRS = [
    ("This damn train is late again.", "This train is late again."),
    ("Please close the door.", "Please close the door."),
    ("What a stupid idea.", "The weather is fine today."),
]


class LocalJudge:
    """The `Model` that reads each answer's probability from a language model's logits."""

    budget = 4_096

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        fast: bool,
        *,
        template: str,
        answers: list[str],
        chat: bool,
        four_bit: bool,
        arithmetic: str,
    ) -> None:
        self._runtime = runtime = Runtime(device)
        self.device, self.workers = runtime.device, runtime.workers
        if (self.device == "cpu") != (arithmetic == JUDGE_ON_A_CPU):
            planned = "CPU" if arithmetic == JUDGE_ON_A_CPU else "GPU"
            raise ModelError(
                f"its signature was planned for a {planned}, and this job runs on {self.device}. "
                "Set `device` in the config to where the jobs run."
            )
        self._options = Options(load_tokenizer(folders["weights"]), template, answers, chat)
        self.network = load_language_model(folders["weights"], self.device, four_bit=four_bit)
        if "adapter" in folders:
            self.network = _adapt(self.network, folders["adapter"], merge=self.device == "cpu")
        speed_up(self.network.eval(), self.device)
        with runtime.inferring():
            self._memory = self._options.read_prefix(self.network)
            self._require_answers(answers)

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        prompts = self._options.encode(inputs)
        limit = getattr(self.network.config, "max_position_embeddings", None)
        if limit and (longest := max(map(len, prompts))) > limit:
            raise ModelError(
                f"A prompt has {longest:,} tokens and the judge reads {limit:,}. "
                "Lower its `text_characters`."
            )
        return [(ids,) for ids in prompts]

    def at_limit(self, tokens: Tokens) -> bool:
        return False

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        with self._runtime.inferring():
            prompts = [ids for (ids,) in batch]
            chances = self._options.log_probabilities(self.network, prompts, self._memory)
        values = np.pad(chances.softmax(-1).cpu().numpy(), ((0, 0), (0, len(STATES))))
        unanswered = (chances.exp().sum(1) < _LEAST_CHANCE).cpu().numpy()
        values[unanswered] = [0] * chances.shape[1] + [state == UNPARSABLE for state in STATES]
        return values

    def _require_answers(self, answers: list[str]) -> None:
        """Refuse a model that would begin with something else, whatever the texts are."""
        prompts = self._options.encode(_TRIAL_PAIRS)
        chances = self._options.log_probabilities(self.network, prompts, self._memory)
        if (chance := float(chances.exp().sum(1).max())) < _LEAST_CHANCE:
            start = self._options.likeliest_start(self.network, prompts[0])
            raise ModelError(
                f"it would begin its reply with {start!r}, and the answers {', '.join(answers)} "
                f"have only {chance:.2%} of the probability. A local judge must answer at once. "
                "Check `chat` and the template, or serve a model that reasons first behind an "
                "API, and give its `base_url`."
            )


def _adapt(network: Any, folder: Path, *, merge: bool) -> Any:
    from peft import PeftModel, get_peft_model_state_dict

    adapted = PeftModel.from_pretrained(network, folder)
    # peft only warns about weights that fit no layer, and the judge would be the untrained one.
    stored = read_weights(folder, "adapter_model.safetensors", "adapter_model.bin") or {}
    require_weights(folder, set(get_peft_model_state_dict(adapted)) - set(stored))
    return adapted.merge_and_unload() if merge else adapted
