"""A setting for the processes that are ours alone. The Python API leaves its host's as they are."""

import atexit
import gc


def collect_garbage_less() -> None:
    """Stop the collector from walking the libraries' objects over and over, and again at exit.

    Importing Snakemake or torch makes hundreds of thousands that never become garbage, and those
    walks are a quarter of a short command's time.
    """
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
