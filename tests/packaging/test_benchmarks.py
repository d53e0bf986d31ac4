"""CI runs no benchmark, so a renamed function would break one unseen."""

import importlib
import pkgutil

import pytest

import benchmarks

NEED_OTHER_PACKAGES = ("library_xcomet", "onnx_peer")


@pytest.mark.parametrize(
    "name",
    [
        module.name
        for module in pkgutil.iter_modules(benchmarks.__path__)
        if module.name not in NEED_OTHER_PACKAGES
    ],
)
def test_a_benchmark_can_be_imported_and_says_what_it_is(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
