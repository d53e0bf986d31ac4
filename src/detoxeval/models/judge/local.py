"""A judge that runs here, with or without a LoRA adapter."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ModelError
from detoxeval.core.specs import JUDGE_ON_A_CPU
from detoxeval.models.base import Input, Tokens
from detoxeval.models.judge.answers import STATES, UNPARSABLE
from detoxeval.models.judge.options import Options
from detoxeval.models.loading import load_language_model, load_tokenizer, require_weights
from detoxeval.models.packed.checkpoint import read_weights
from detoxeval.models.products import speed_up
from detoxeval.models.runtime import Runtime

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
