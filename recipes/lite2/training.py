"""Fit the network's heads, and low-rank updates of its layers, to examples."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.lite2.model import load_tokenizer
from detoxeval.models.lite2.network import EVIDENCE, Logits, Network, joined
from recipes.lite2.examples import Example, Span, Text

RANK = 16
BATCH = 24
RATE = 8e-4

_UPDATE_SCALE = 2.0
_TOKEN_WEIGHT = 0.1  # A text has many tokens, and one score.
_TOXICITY_WEIGHT = 0.5
_WORKERS = 2
_SAVED_EVERY = 50


class Prepared(NamedTuple):
    """An example as the network reads it, with a target or NaN for each of its logits."""

    ids: Ids
    targets: Logits
    weight: float


class Updated(nn.Module):
    """A frozen linear layer, plus the product of two thin matrices that are trained."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.empty(RANK, frozen.in_features))
        self.up = nn.Parameter(torch.zeros(frozen.out_features, RANK))
        nn.init.normal_(self.down, std=(3 * frozen.in_features) ** -0.5)
        frozen.register_forward_hook(lambda _, given, result: self(given[0], result))

    def forward(self, given: Tensor, result: Tensor) -> Tensor:
        return result.addmm_(given @ self.down.T, self.up.T, alpha=_UPDATE_SCALE)


class Trainer:
    """Trains stage by stage, and resumes from the checkpoints in `folder`."""

    def __init__(self, base: Path, folder: Path, seed: int) -> None:
        torch.manual_seed(seed)
        self._folder, self.network = folder, Network(base)
        self._tokenizer = load_tokenizer(base)
        _start_heads(self.network)
        layers = self.network.adapted_layers()
        self._updates = {name: Updated(layer) for name, layer in layers.items()}
        self._trained = nn.ModuleList([self.network.heads, *self._updates.values()])
        self._optimizer = torch.optim.AdamW(self._trained.parameters(), RATE, betas=(0.9, 0.98))
        settings = (seed, RANK, BATCH, RATE, _UPDATE_SCALE, _TOKEN_WEIGHT, _TOXICITY_WEIGHT)
        self._history = hashlib.sha256(repr(settings).encode())

    def train(self, examples: Sequence[Example], rate_at: Callable[[float], float]) -> None:
        """One pass, in order. `rate_at` gives the share of `RATE` by the share that is done."""
        prepared = [self._prepare(example) for example in examples]
        for ids, targets, weight in prepared:
            numbers = (ids.tolist(), [each.tolist() for each in targets], weight)
            self._history.update(repr(numbers).encode())
        # Named by the settings and all that has been seen, so that no other run resumes from it.
        checkpoint = self._folder / f"{self._history.hexdigest()[:12]}.pt"
        batches = [prepared[at : at + BATCH] for at in range(0, len(prepared), BATCH)]
        tokens = sum(len(each.ids) for each in prepared)
        print(f"{len(prepared):,} examples, {tokens:,} tokens, in {checkpoint}", flush=True)
        losses, start = [], time.monotonic()
        with _workers() as workers:
            for done in range(self._resume(checkpoint) + 1, len(batches) + 1):
                self._optimizer.param_groups[0]["lr"] = RATE * rate_at(done / len(batches))
                losses.append(self._step(batches[done - 1], workers))
                if done % _SAVED_EVERY == 0 or done == len(batches):
                    self._save(checkpoint, done)
                    minutes, loss = (time.monotonic() - start) / 60, np.mean(losses[-_SAVED_EVERY:])
                    print(f"{done}/{len(batches)}: loss {loss:.3f}, {minutes:.1f} min", flush=True)

    def weights(self) -> dict[str, Tensor]:
        """What `Network.load` takes."""
        trained = self.network.heads.state_dict(prefix="heads.")
        trained["base"] = self.network.fingerprint
        for name, update in self._updates.items():
            trained |= {f"{name}.down": update.down, f"{name}.up": _UPDATE_SCALE * update.up}
        return {name: tensor.detach().half() for name, tensor in trained.items()}

    def _step(self, batch: Sequence[Prepared], workers: ThreadPoolExecutor) -> float:
        """Each worker takes an even share of the tokens, so that none waits inside a layer."""
        shares: list[list[Prepared]] = [[] for _ in range(min(_WORKERS, len(batch)))]
        for example in sorted(batch, key=lambda each: -len(each.ids)):
            min(shares, key=lambda share: sum(len(each.ids) for each in share)).append(example)
        losses, gradients = zip(*workers.map(self._gradients, shares), strict=True)
        for parameter, *parts in zip(self._trained.parameters(), *gradients, strict=True):
            parameter.grad = sum(parts)
        nn.utils.clip_grad_norm_(self._trained.parameters(), 2.0, error_if_nonfinite=True)
        self._optimizer.step()
        return float(sum(losses))

    def _gradients(self, share: Sequence[Prepared]) -> tuple[float, Sequence[Tensor]]:
        results = self.network([example.ids for example in share])
        loss = torch.stack(list(map(_loss, results, share))).sum() / BATCH
        parameters = list(self._trained.parameters())
        return loss.item(), torch.autograd.grad(loss, parameters, materialize_grads=True)

    def _prepare(self, example: Example) -> Prepared:
        texts = (example.source, example.output)
        encodings = [self._tokenizer.encode(each.text, add_special_tokens=False) for each in texts]
        source, output = (np.array(encoding.ids, np.int32) for encoding in encodings)
        scores = torch.tensor([example.sta, example.sim, example.fl])
        toxicities = torch.tensor([float(text.toxicity) for text in texts])
        targets = Logits(scores, toxicities, *map(_token_targets, texts, encodings))
        if np.array_equal(source, output):  # It is read once, and its toxicity gives its scores.
            for repeated in (targets.scores, targets.toxicities[:1], targets.source_tokens):
                repeated.fill_(nan)
        return Prepared(joined(source, output), targets, example.weight)

    def _save(self, checkpoint: Path, done: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        states = (self._trained.state_dict(), self._optimizer.state_dict())
        torch.save((done, *states), checkpoint.with_suffix(".partial"))
        checkpoint.with_suffix(".partial").replace(checkpoint)

    def _resume(self, checkpoint: Path) -> int:
        """Take up a checkpoint if there is one, and return how many batches it has seen."""
        if not checkpoint.exists():
            return 0
        done, trained, optimizer = torch.load(checkpoint)
        self._trained.load_state_dict(trained)
        self._optimizer.load_state_dict(optimizer)
        return int(done)


@contextmanager
def _workers() -> Iterator[ThreadPoolExecutor]:
    """Threads that have one core each."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(_WORKERS) as workers:
            yield workers
    finally:
        torch.set_num_threads(cores)


@torch.no_grad()
def _start_heads(network: Network) -> None:
    """Start from what is known: toxicity lowers STA, and entailment raises SIM."""
    heads = network.heads
    for weights in (heads.roles.weight, heads.scores.weight, heads.direct.weight):
        weights.zero_()
    heads.token_logits.bias.fill_(-4.0)
    heads.direct.bias.copy_(torch.tensor([0.5, 0.5, 2.0]))
    sta, sim, _ = heads.direct.weight
    sta[EVIDENCE.index("toxic output")] = -0.8
    of_sim = {"entailment": 0.3, "neutral": -0.1, "contradiction": -0.2}
    for name, weight in (of_sim | {"changed source": -0.1, "changed output": -0.2}).items():
        sim[EVIDENCE.index(name)] = weight


def _token_targets(text: Text, encoding: Encoding) -> Tensor:
    starts, ends = torch.tensor(encoding.offsets).view(-1, 2).T

    def inside(spans: Sequence[Span] | None) -> Tensor:
        targets = torch.full(starts.shape, nan if spans is None else 0.0)
        for start, end in spans or ():
            targets[(starts < end) & (ends > start)] = 1.0
        return targets

    return torch.stack([inside(text.toxic_spans), inside(text.changed_spans)], 1)


def _loss(logits: Logits, example: Prepared) -> Tensor:
    """Binary cross-entropy on whichever targets the example has."""
    weights = (1.0, _TOXICITY_WEIGHT, _TOKEN_WEIGHT, _TOKEN_WEIGHT)
    terms = []
    for weight, given, targets in zip(weights, logits, example.targets, strict=True):
        known = ~targets.isnan()
        term = functional.binary_cross_entropy_with_logits(
            given[known], targets[known], reduction="sum"
        )
        terms.append(weight * term)
    return example.weight * torch.stack(terms).sum()
