"""Run a model on the inputs that its cache lacks: each once, in shards and batches, as it goes."""

import hashlib
import heapq
import sys
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import compress, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from detoxeval.cache.store import ModelCache, Values, input_key
from detoxeval.core.errors import ModelError
from detoxeval.models.base import Input, Model, Tokens, plan_batches
from detoxeval.models.kinds import ON_A_GPU
from detoxeval.models.resolved import ResolvedModel

FLUSH_SECONDS = 30
FLUSH_ROWS = 20_000
PORTION = 32_768

_TOKENIZE_AT_ONCE = 512
_LOG_SECONDS = 15
_CHECKED = 64
_FEW = 0.05
_AGREEMENT = 1e-4  # Runs in 32 bits differ by less, and one in 16 bits by far more.


@dataclass(frozen=True)
class Demand:
    """The inputs whose values something needs of one model."""

    model: ResolvedModel
    inputs: set[Input]
    purpose: str | None = None
    """For a judge's model or a baseline's, what it is asked."""


@dataclass(frozen=True)
class Tally:
    """What filling a cache cost. `device` is None if no model had to be loaded."""

    computed: int = 0
    seconds: float = 0.0
    device: str | None = None


@dataclass
class _Group:
    """The inputs that give one sequence of token ids, and so get one value."""

    digest: bytes
    tokens: Tokens
    cut: bool
    keys: list[bytes] = field(default_factory=list)

    @property
    def length(self) -> int:
        return sum(map(len, self.tokens))


def uncached(cache: ModelCache, inputs: Iterable[Input]) -> list[Input]:
    """The distinct inputs for which the cache has no value."""
    known = cache.keys()
    return [texts for texts in dict.fromkeys(inputs) if input_key(texts) not in known]


class _EarlierVerdicts(ModelCache):
    """An API judge's values from when each reply had 16 tokens, without those that this spoilt.

    The last value marks an unparsable reply. If more than a few are, the model was still thinking.
    """

    def keys(self) -> set[bytes]:
        return self._sound(list(super().keys()), "key")

    def tokens(self) -> set[bytes]:
        return self._sound(list(super().tokens()), "tokens")

    def _sound(self, digests: list[bytes], by: str) -> set[bytes]:
        if not digests:
            return set()
        is_unparsable = self.read(digests, by=by)[:, -1] > 0
        return set(compress(digests, ~is_unparsable) if is_unparsable.mean() > _FEW else digests)


class _EarlierChances(ModelCache):
    """A fast classifier's values from when two more numbers followed the probabilities."""

    def read(self, keys: Sequence[bytes], *, by: str = "key") -> Values:
        return super().read(keys, by=by)[:, :-2]


def inheritable(model: ResolvedModel, earlier: ModelCache) -> ModelCache:
    """What a model may take over from the cache of one of its predecessors."""
    if model.kind == "api-judge":
        return _EarlierVerdicts(earlier.folder.parent, earlier.folder.name)
    if model.kind == "classifier" and model.precision == ON_A_GPU:
        return _EarlierChances(earlier.folder.parent, earlier.folder.name)
    return earlier


def fill_cache(
    demand: Demand, root: Path, load: Callable[[ResolvedModel], Model], *, quiet: bool = False
) -> tuple[Tally, list[Path]]:
    """Make the cache at `root` hold all that is demanded. Also gives the parts found damaged."""
    model, cache = demand.model, ModelCache(root, demand.model.signature)

    def describe_and_load() -> Model:
        cache.describe(model.description())
        return load(model)

    earlier = [inheritable(model, ModelCache(root, each.signature)) for each in model.predecessors]
    # A judge's earlier values do not say in which arithmetic they were computed.
    doubted = model.kind == "judge"
    tally = fill(
        cache, describe_and_load, demand.inputs, model.name, earlier, doubted=doubted, quiet=quiet
    )
    cache.set_aside_damaged()
    return tally, cache.damaged


def fill(
    cache: ModelCache,
    load: Callable[[], Model],
    inputs: Iterable[Input],
    name: str,
    earlier: Sequence[ModelCache] = (),
    *,
    doubted: bool = False,
    quiet: bool = False,
) -> Tally:
    """Make `cache` hold every input. The model is loaded only if one is missing.

    Tokens that `cache` or one of the `earlier` caches has a value for are not computed. If the
    earlier ones are `doubted`, the model must first give the same values for a sample of them.
    """
    pending = uncached(cache, inputs)
    if not pending:
        return Tally()
    start = time.monotonic()
    model, computed = load(), 0
    for unseen in _in_portions(model, pending):
        for holder in (cache, *earlier):
            known = holder.tokens()
            if not (seen := [group for group in unseen if group.digest in known]):
                continue
            values = holder.read([group.digest for group in seen], by="tokens")
            if holder is cache or not doubted or _gives_again(model, seen, values, name):
                _store(cache, seen, values)
                unseen = [group for group in unseen if group.digest not in known]
        _store_as_computed(cache, _compute(model, unseen, name, quiet))
        computed += len(unseen)
    return Tally(computed, time.monotonic() - start, model.device)


def _gives_again(model: Model, groups: list[_Group], values: Values, name: str) -> bool:
    """Whether a model computes the first of some stored values, which are in no telling order."""
    stored = dict(zip((group.digest for group in groups), values[:_CHECKED], strict=False))
    return all(
        np.allclose(fresh, [stored[group.digest] for group in batch], atol=_AGREEMENT)
        for batch, fresh in _compute(model, groups[:_CHECKED], name, quiet=True)
    )


def _in_portions(model: Model, inputs: list[Input]) -> Iterator[list[_Group]]:
    """The tokenized inputs: all at once, or each portion while the one before is computed."""
    if not getattr(model, "tokenizes_ahead", False):
        yield _tokenize(model, inputs)
        return
    inputs = sorted(inputs, key=input_key)
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(_tokenize, model, inputs[:PORTION])
        for start in range(PORTION, len(inputs) + PORTION, PORTION):
            ready = ahead.result()
            ahead = thread.submit(_tokenize, model, inputs[start : start + PORTION])
            yield ready


def _tokenize(model: Model, inputs: Sequence[Input]) -> list[_Group]:
    """Tokenize the inputs, and group those that give the same token ids."""
    groups: dict[bytes, _Group] = {}
    for start in range(0, len(inputs), _TOKENIZE_AT_ONCE):
        chunk = inputs[start : start + _TOKENIZE_AT_ONCE]
        for texts, tokens in zip(chunk, model.tokenize(chunk), strict=True):
            framed = b"".join(len(ids).to_bytes(4) + ids.astype("<i4").tobytes() for ids in tokens)
            digest = hashlib.sha256(framed).digest()[:16]
            group = groups.setdefault(digest, _Group(digest, tokens, model.at_limit(tokens)))
            group.keys.append(input_key(texts))
    # In an order of their own, so that the batches do not depend on which team came first.
    return [groups[digest] for digest in sorted(groups)]


def _compute(
    model: Model, groups: list[_Group], name: str, quiet: bool
) -> Iterator[tuple[list[_Group], Values]]:
    """Each batch's groups and values as they are ready, under a progress bar."""
    with tqdm(
        desc=f"{name}: {len(groups):,} inputs on {model.device}",
        total=sum(group.length for group in groups),
        disable=quiet,
        unit=" tokens",
        unit_scale=True,
        mininterval=0.2 if sys.stderr.isatty() else _LOG_SECONDS,
        maxinterval=4 * _LOG_SECONDS,
    ) as progress:
        places = plan_batches(model, [group.tokens for group in groups])
        planned = [[groups[at] for at in batch] for batch in places]
        token_batches = [[group.tokens for group in batch] for batch in planned]
        for at, values in compute_batches(model, token_batches, name):
            yield planned[at], values
            progress.update(sum(group.length for group in planned[at]))


def _store_as_computed(cache: ModelCache, results: Iterator[tuple[list[_Group], Values]]) -> None:
    """Write the results to the cache as they come, every `FLUSH_SECONDS` or `FLUSH_ROWS`."""
    held: list[tuple[list[_Group], Values]] = []

    def flush() -> None:
        taken = held[:]
        held.clear()
        if taken:
            groups = [group for batch, _ in taken for group in batch]
            _store(cache, groups, np.concatenate([values for _, values in taken]))

    flushed, rows = time.monotonic(), 0
    try:
        for result in results:
            held.append(result)
            rows += len(result[0])
            if time.monotonic() - flushed > FLUSH_SECONDS or rows > FLUSH_ROWS:
                flush()
                flushed, rows = time.monotonic(), 0
    finally:
        flush()  # The batches before a failure or an interruption are sound.


def _store(cache: ModelCache, groups: list[_Group], values: Values) -> None:
    cache.write(
        [key for group in groups for key in group.keys],
        [group.digest for group in groups for _ in group.keys],
        np.repeat(values, [len(group.keys) for group in groups], axis=0),
        [group.cut for group in groups for _ in group.keys],
    )


def compute_batches(
    model: Model, batches: Sequence[list[Tokens]], name: str
) -> Iterator[tuple[int, Values]]:
    """Each batch's position and values, as they are ready.

    After a failure none is started, and those under way are still delivered: they may be paid for.
    """
    runner = _Runner(model, name)
    if model.workers == 1:
        yield from enumerate(map(runner.checked, batches))
        return
    pool, waiting = ThreadPoolExecutor(model.workers), enumerate(batches)
    running: dict[Future[Values], int] = {}
    failure: BaseException | None = None
    limit = threadpool_limits(1, "blas")  # Each thread has a batch, so NumPy needs no more.
    try:
        while True:
            for at, batch in islice(waiting, 0 if failure else model.workers - len(running)):
                running[pool.submit(runner.checked, batch)] = at
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                at, failure = running.pop(future), failure or future.exception()
                if not future.exception():
                    yield at, future.result()
    finally:
        # Without waiting: a job that is told to end has only seconds to flush what it holds.
        pool.shutdown(wait=False)
        limit.restore_original_limits()
    if failure:
        raise failure


class _Runner:
    """Computes batches, checks their values, and remembers what size ran out of memory."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name = model, name
        self._too_many = float("inf")

    def checked(self, batch: list[Tokens]) -> Values:
        try:
            values = self._within_memory(batch)
        except ModelError as error:
            raise ModelError(f"The model '{self._name}' failed: {error}") from None
        except Exception as error:
            longest = max(_size([tokens]) for tokens in batch)
            raise ModelError(
                f"The model '{self._name}' failed on a batch of {len(batch)} inputs of up to "
                f"{longest} tokens: {type(error).__name__}: {error}"
            ) from error
        if len(values) != len(batch) or not (values.dtype == object or np.isfinite(values).all()):
            raise ModelError(f"The model '{self._name}' did not return a number for every input.")
        return values

    def _within_memory(self, batch: list[Tokens]) -> Values:
        """A batch's values, computed in halves if the whole would run out of memory."""
        if len(batch) == 1:
            return self._model.compute(batch)
        if _size(batch) < self._too_many:
            try:
                return self._model.compute(batch)
            except MemoryError:
                # The halves run outside this clause, where the failed tensors are freed.
                self._too_many = 0.75 * _size(batch)
        half = len(batch) // 2
        return np.concatenate(
            [self._within_memory(batch[:half]), self._within_memory(batch[half:])]
        )


def _size(batch: list[Tokens]) -> int:
    return sum(len(ids) for tokens in batch for ids in tokens)


# Planning loads no tokenizer. Over the task's languages this is near what XLM-R's makes of a text.
_BYTES_A_TOKEN = 5
_SPECIAL_TOKENS = 2
_WORTH_A_JOB = 500_000  # Tokens.


def estimate_tokens(inputs: Iterable[Input]) -> int:
    """About how many tokens the inputs have, judged by their bytes."""
    texts = (text for texts in inputs for text in texts if text is not None)
    return sum(len(text.encode()) // _BYTES_A_TOKEN + _SPECIAL_TOKENS for text in texts)


def split(inputs: list[Input], shards: int, cached: int) -> list[list[Input]]:
    """Split `inputs` into at most `shards` lists, none empty.

    There are fewer if they add little to the `cached` ones.
    """
    in_proportion = round(shards * len(inputs) / max(1, len(inputs) + cached))
    number = min(shards, max(in_proportion, estimate_tokens(inputs) // _WORTH_A_JOB))
    if number <= 1:
        return [inputs] if inputs else []
    # Texts that a tokenizer may read alike stay together, or each shard would compute them.
    alike = defaultdict(list)
    for texts in inputs:
        alike[tuple(_fold(text or "") for text in texts)].append(texts)
    sized = sorted(
        ((estimate_tokens(group[:1]), key) for key, group in alike.items()), reverse=True
    )
    parts: list[list[Input]] = [[] for _ in range(number)]
    loads = [(0, at) for at in range(number)]
    for tokens, key in sized:
        load, lightest = loads[0]
        parts[lightest] += alike[key]
        heapq.heapreplace(loads, (load + tokens, lightest))
    return [part for part in parts if part]


def _fold(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
