"""Make Snakemake show one of our errors as its message alone, with no stack."""

from collections.abc import Iterator
from contextlib import contextmanager

from snakemake.exceptions import WorkflowError

from detoxeval.core.errors import DetoxevalError


@contextmanager
def failing_the_job() -> Iterator[None]:
    """For jobs and hooks. A `SystemExit` in a job's thread would hang Snakemake."""
    try:
        yield
    except DetoxevalError as error:
        raise WorkflowError(str(error)) from None


@contextmanager
def ending_the_run() -> Iterator[None]:
    """For parsing and building the DAG, where Snakemake shows a stack for its own errors too."""
    try:
        yield
    except DetoxevalError as error:
        raise SystemExit(f"Error: {error}") from None
