"""The versions of the software that a score may depend on."""

import platform
from functools import cache
from importlib.metadata import version

_PACKAGES = (
    *("detoxeval", "snakemake", "torch", "transformers", "sentence-transformers", "tokenizers"),
    *("sacrebleu", "polars", "pyarrow", "numpy", "pulp"),
)


@cache
def versions() -> dict[str, str]:
    """The installed version of Python and of each such package, by name."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
