"""Put batches through a model: on its threads, halved where memory runs out, and checked."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from detoxeval.cache.store import Values
from detoxeval.core.errors import ModelError
from detoxeval.models.base import Model, Tokens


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
