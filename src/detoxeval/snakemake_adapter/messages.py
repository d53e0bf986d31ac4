"""What Snakemake prints: our errors without a stack, and no twenty lines for each job."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from snakemake.exceptions import WorkflowError
from snakemake_interface_logger_plugins.common import LogEvent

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


_SMALL_RUN = 20
_FRAME = re.compile(r'\n  File ".*", line \d+, in .*')
# Those rules only declare the files that `publish` and `draw` have just written.
_DECLARED = re.compile(r"Warning: the following output files of rule \w*(files_\d+_\w+|record) ")
_ROUTINE = (
    *("Select jobs to execute", "Waiting for more resources", "Using shell"),
    *("Rules claiming more threads", "Conda environments: ignored"),
)


def is_news(record: logging.LogRecord) -> bool:
    """A log filter that keeps errors and every fifth of the progress. --verbose lifts it."""
    fields = vars(record)
    match fields.get("event"):
        case LogEvent.JOB_INFO | LogEvent.JOB_STARTED | LogEvent.JOB_FINISHED:
            return False
        case LogEvent.PROGRESS:
            done, total = fields["done"], fields["total"]
            return bool(done == total or (total > _SMALL_RUN and 5 * done % total < 5))
    return not (str(record.msg).startswith(_ROUTINE) or _DECLARED.match(str(record.msg)))


def without_stack(record: logging.LogRecord) -> bool:
    """A log filter. An error that names its cause needs no stack, and any other keeps it."""
    if isinstance(record.msg, str) and "WorkflowError" in record.msg:
        record.msg = _FRAME.sub("", record.msg)
    return True
