"""End a run within seconds of SIGTERM, which is how `scancel` and `docker stop` ask.

Snakemake's own handler takes a lock that the interrupted thread may hold, and then waits for every
running job. This one takes the path of Ctrl-C, which also cancels the jobs on a cluster.
"""

import os
import signal
import threading
from contextlib import suppress

import psutil

_GRACE_SECONDS = 7  # Docker kills after 10.


def end_on_sigterm() -> None:
    """Install the handler. Call it again once Snakemake has set up its own."""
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
