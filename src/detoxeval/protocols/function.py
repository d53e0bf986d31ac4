"""A user's own function as a metric."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from detoxeval.core.errors import ConfigError, ModelError
from detoxeval.core.extensions import UserCode
from detoxeval.protocols.base import Measure, Metric, Observations
from detoxeval.protocols.measures import Columns

Function = str | Callable[..., Any]
"""As 'module:callable', or in the API the callable itself."""

_ARGUMENTS = {"sources": "source", "outputs": "output", "references": "reference"}


def function_metric(
    name: str,
    folder: Path,
    function: Function,
    code: str | None = None,
    higher_is_better: bool = True,
    worst: float = 0.0,
    depends: Sequence[str] | None = None,
) -> Metric:
    """The metric of a function that is looked for in `folder` first.

    `code` is the digest of its module and of the files that it `depends` on.
    """
    found = cache(lambda: find_code(name, str(function), folder))
    shown = function if isinstance(function, str) else getattr(function, "__qualname__", "callable")
    fields = [f"function:{shown}"]
    if code:
        fields.append(f"code:{code[:12]}")
    fields += [f"worst:{worst!r}", f"better:{'higher' if higher_is_better else 'lower'}"]
    return Metric(
        name,
        Measure(f"{name}_function", partial(_values, name, function, found)),
        pl.col("value"),
        higher_is_better=higher_is_better,
        worst=worst,
        settings="|".join(fields),
        is_function=True,
        depends=None if depends is None else (),  # `code` stands for them.
    )


def find_code(name: str, function: str, folder: Path, depends: Sequence[str] = ()) -> UserCode:
    """The code of the metric `name`, whose function is given as 'module:callable'."""
    try:
        return UserCode(function, folder, depends)
    except ConfigError as error:
        raise ConfigError(f"The metric '{name}' cannot be used. {error}") from None


def _values(
    name: str, function: Function, code: Callable[[], UserCode], observed: Observations
) -> Columns:
    lists = {argument: observed.lines[column].to_list() for argument, column in _ARGUMENTS.items()}
    loading = code().loaded() if isinstance(function, str) else nullcontext(function)
    try:
        with loading as loaded:
            returned = _call(loaded, lists)
            returned = list(returned) if isinstance(returned, Iterator) else returned
    except (Exception, SystemExit) as error:  # An exit would hang the workflow's thread.
        raise ModelError(
            f"The metric '{name}' failed: {type(error).__name__}: {error}{_place_of(error)}"
        ) from error
    return {"value": _checked(name, returned, observed.lines)}


def _call(function: Any, lists: Mapping[str, list[str | None]]) -> Any:
    """Give a function the lists that it names, or else all three in their order."""
    parameters = inspect.signature(function).parameters.values()
    in_order = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
    named = {each.name for each in parameters if each.kind != each.POSITIONAL_ONLY} & set(lists)
    # In f(sources, outputs, refs=None), `refs` is meant for a list, though it has a default.
    if len(named) == len(lists) or all(each.name in named for each in in_order):
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
        return function(**{name: lists[name] for name in lists if takes_all or name in named})
    for parameter, argument in zip(in_order, lists, strict=False):
        if parameter.name in lists and parameter.name != argument:
            raise TypeError(f"its parameters must be named {', '.join(lists)}, or be in that order")
    return function(*lists.values())


def _place_of(error: BaseException) -> str:
    """The file and the line at which the user's function was when it raised."""
    trace = error.__traceback__
    ours, standard = Path(__file__).parents[1], Path(inspect.__file__).parent
    while trace:
        file = trace.tb_frame.f_code.co_filename
        is_standard = Path(file).parent in (standard, standard / "importlib")
        if not (file.startswith((str(ours), "<")) or is_standard):
            return f" ({file}, line {trace.tb_lineno})"
        trace = trace.tb_next
    return ""


def _checked(name: str, returned: Any, lines: pl.DataFrame) -> Any:
    wanted = f"The metric '{name}' must return one number for each of its {lines.height:,} outputs"
    try:
        numbers = np.asarray(returned, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{wanted}, and its {type(returned).__name__} is none: {error}") from error
    if numbers.shape != (lines.height,):
        shape = " × ".join(map(str, numbers.shape)) or f"the one value {returned!r}"
        raise ModelError(f"{wanted}, and returned {shape}.")
    if not (is_number := np.isfinite(numbers)).all():
        at = int(is_number.argmin())
        line = lines.row(at, named=True)
        whose = f" of {line['team']}" if "team" in line else ""
        raise ModelError(
            f"The metric '{name}' returned {numbers[at]} for test row {line['row']}{whose}, "
            "which is no number."
        )
    return numbers
