"""How Snakemake's process begins, what it prints, and how it ends on an error or a signal."""

import logging
import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from snakemake.exceptions import WorkflowError
from snakemake_interface_logger_plugins.common import LogEvent

from detoxeval.config.files import read_config
from detoxeval.core.errors import DetoxevalError
from detoxeval.snakemake_adapter.internals import Snakemake
from detoxeval.workspace import layout


def check_config_files(workflow: Any) -> None:
    """Refuse a config that Snakemake would misread, such as one with a key given twice."""
    snakemake = Snakemake(workflow)
    if snakemake.is_main_process:
        end_on_sigterm()
        with ending_the_run():
            for path in filter(Path.is_file, [layout.CONFIG, *snakemake.config_files]):
                read_config(path, only_utf8=True)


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


_GRACE_SECONDS = 7  # Docker kills after 10.


def end_on_sigterm() -> None:
    """End within seconds of SIGTERM, which is how `scancel` and `docker stop` ask.

    Snakemake's own handler takes a lock that the interrupted thread may hold, and then waits for
    every running job. This one takes the path of Ctrl-C, which also cancels the jobs on a cluster.
    Call it again once Snakemake has set up its own.
    """
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # A second one must not cut the ending short.
    _signal_jobs(signal.SIGTERM)  # An inference job flushes its values on it.
    watchdog = threading.Timer(_GRACE_SECONDS, _give_up)
    watchdog.daemon = True
    watchdog.start()
    raise KeyboardInterrupt


def _give_up() -> None:
    """Every write is whole or absent, so the next run resumes from here as well."""
    _signal_jobs(signal.SIGKILL)
    os._exit(128 + signal.SIGTERM)


def _signal_jobs(number: signal.Signals) -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.send_signal(number)
