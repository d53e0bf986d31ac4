"""Fine-tune the critic on its examples."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from detoxeval.models.base import Ids, batches
from detoxeval.models.encoders.embedder import PackedEmbedder
from detoxeval.models.lite.encoding import LAYERS, MIDDLE
from detoxeval.models.lite.heads import Array
from detoxeval.models.lite2.network import Critic, Encoded, Reading, length_of
from detoxeval.models.lite2.weights import FAULTS
from recipes.lite2.edits import Example

_RUN_TOKENS, _RUNS_A_STEP = 400, 4
_RATE, _NEW_RATE = 2e-4, 1e-3  # For the pretrained layers, and for the parts that start blank.
_POINTING_WEIGHT = 0.25


class Tuner:
    """Holds the frozen encoder, and trains a critic on top of its lower layers."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._embedder = folder, PackedEmbedder(folder)

    def embed(self, words: Sequence[str]) -> Array:
        """The encoder's vector of each word, with length 1."""
        ids = self._embedder.tokenize(list(words))
        vectors = np.zeros((len(ids), self._embedder.encoder.words.shape[1]), np.float32)
        for batch in batches(list(map(len, ids)), 1_024):
            with torch.no_grad():
                vectors[batch] = self._embedder([ids[at] for at in batch]).numpy()
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def _encode(self, examples: Sequence[Example]) -> dict[str, Encoded]:
        """Each text of the examples after the frozen layers, in 16 bits to save memory."""
        texts = sorted({text for example in examples for text in _texts_of(example)})
        ids, encoder, encoded = self._embedder.tokenize(texts), self._embedder.encoder, {}
        for batch in batches(list(map(len, ids)), 1_024):
            with torch.no_grad(), _fastest_precision():
                pack, states = encoder.embed([ids[at] for at in batch])
                for layer in encoder.layers[: LAYERS[MIDDLE]]:
                    states = layer(states, pack)
            for at, of_text in zip(batch, states.half().split(pack.lengths), strict=True):
                encoded[texts[at]] = Encoded(ids[at], of_text.numpy())
        return encoded

    def blank_critic(self, seed: int) -> Critic:
        """A critic whose new parts leave the pretrained layers' input nearly as it was."""
        torch.manual_seed(seed)
        critic = Critic(self._folder).requires_grad_()
        torch.nn.init.zeros_(critic.difference.weight)
        torch.nn.init.normal_(critic.marks.weight, std=0.02)
        torch.nn.init.zeros_(critic.marks.bias)
        return critic

    def fit(self, critic: Critic, examples: Sequence[Example], pace: float, seed: int) -> None:
        """Train `critic` in place, for one pass over the examples. `pace` scales the rates."""
        encoded = self._encode(examples)
        readings = [tuple(encoded[text] for text in _texts_of(example)) for example in examples]
        steps = list(_steps(list(map(length_of, readings)), Random(seed)))
        new = [value for name, value in critic.named_parameters() if not name.startswith("layers")]
        groups: list[dict[str, Any]] = [
            {"params": critic.layers.parameters()},
            {"params": new, "lr": _NEW_RATE},
        ]
        optimiser = torch.optim.AdamW(groups, _RATE, (0.9, 0.98), weight_decay=0.01, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: pace * min(20 * (step + 1) / len(steps), 1 - step / len(steps))
        )
        started, losses = time.monotonic(), []
        for step in steps:
            read = [readings[at] for at in step]
            with _fastest_precision():
                logits, by_token = (values.float() for values in critic(read))
            loss = self._loss([examples[at] for at in step], read, logits, by_token)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(critic.parameters(), 1, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            losses.append(loss.item())
            if len(losses) % 100 == 0:
                minutes = (time.monotonic() - started) / 60
                progress = f"Step {len(losses)} of {len(steps)}, {minutes:.1f} min"
                print(f"{progress}: loss {np.mean(losses[-100:]):.3f}", flush=True)

    def _loss(
        self,
        examples: Sequence[Example],
        readings: Sequence[Reading],
        logits: Tensor,
        by_token: Tensor,
    ) -> Tensor:
        """The cross-entropy of the known faults, and of pointing at the tokens that cause them."""
        wanted = torch.tensor(
            [[example.faults.get(fault, np.nan) for fault in FAULTS] for example in examples]
        ).float()
        loss = cross_entropy(
            logits, wanted.nan_to_num(), 1 - wanted.isnan().float(), reduction="sum"
        )
        by_example = by_token.split(list(map(length_of, readings)))
        for example, reading, tokens in zip(examples, readings, by_example, strict=True):
            if example.cause:
                fault, *versions = example.cause
                causes = _causes(reading, fault, *self._embedder.tokenize(versions))
                if causes.any():
                    shares = tokens[:, FAULTS.index(fault)].log_softmax(0)
                    loss = loss - _POINTING_WEIGHT * shares[causes].logsumexp(0)
        # A fixed divisor, so that an example counts the same in a step of short texts.
        return loss / 40


@contextmanager
def _fastest_precision() -> Iterator[None]:
    """Compute in bfloat16 if the processor can, which halves the time, or else in 32 bits."""
    if not torch.cpu._is_avx512_bf16_supported():
        yield
        return
    # On texts this short, the fused attention's gradient in bfloat16 takes a third of a step.
    with torch.autocast("cpu", torch.bfloat16), sdpa_kernel(SDPBackend.MATH):
        yield


def _texts_of(example: Example) -> tuple[str, ...]:
    return (example.output,) if example.source is None else (example.output, example.source)


def _causes(reading: Reading, fault: str, before: Ids, after: Ids) -> Tensor:
    """Which tokens of a reading an edit added or removed. Only a meaning shows in the source."""
    edited = np.setxor1d(before, after)
    marks = [
        np.isin(text.ids, edited) & (side == 0 or fault == "changed")
        for side, text in enumerate(reading)
    ]
    return torch.from_numpy(np.concatenate(marks))


def _steps(lengths: Sequence[int], chance: Random) -> Iterator[list[int]]:
    """The examples of each step: a few runs of like lengths, which attention takes at once."""
    order = sorted(chance.sample(range(len(lengths)), len(lengths)), key=lengths.__getitem__)
    numbers = np.cumsum([lengths[at] for at in order]) // _RUN_TOKENS
    runs = [run.tolist() for run in np.split(order, np.flatnonzero(np.diff(numbers)) + 1)]
    chance.shuffle(runs)
    for start in range(0, len(runs), _RUNS_A_STEP):
        yield [at for run in runs[start : start + _RUNS_A_STEP] for at in run]
