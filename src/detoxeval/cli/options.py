"""Options that several commands share."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from detoxeval.core.errors import ConfigError, DetoxevalError
from detoxeval.core.files import RESULTS_FORMAT, lies_in, require_replaceable
from detoxeval.core.teams import matching_paths, placeholders_in

if TYPE_CHECKING:
    import polars as pl

    from detoxeval.api.session import Session

NO_VERDICT = 2

Directory = Annotated[Path, typer.Option("--directory", "-d", help="The campaign's folder.")]
TestSet = Annotated[
    str, typer.Option("--test-set", metavar="FILE", help="A file, a folder or an hf:// path.")
]
OptionalTestSet = Annotated[
    str | None,
    typer.Option("--test-set", metavar="FILE", help="The sources, if the outputs come without."),
]
References = Annotated[
    list[str] | None,
    typer.Option(
        "--reference", metavar="FILE", help="References in a file of their own. Repeat it for more."
    ),
]
Language = Annotated[
    str | None, typer.Option(metavar="CODE", help="The language of files that name none.")
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Your name for toxic_sentence, neutral_sentence, reference, output, lang or id. "
        "In JSON or Parquet it may be a path, such as choices.0.message.content.",
    ),
]
Protocol = Annotated[
    str | None,
    typer.Option(
        help="pan2025 (the default), pan2025-paper, pan2024, russe2022, paradetox2024, "
        "or lite2 for a laptop."
    ),
]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        metavar="NAME",
        help="To show beside J: bleu, chrf, bertscore, perplexity, entailment, refusal, copy, "
        "wrapper, or your own function as NAME=module:callable. Repeat it for more.",
    ),
]
Rows = Annotated[Path | None, typer.Option("--output", help="Write each row to this Parquet file.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A campaign's config file, for its settings.")
]


def reading_keys(language: str | None, columns: list[str] | None) -> dict[str, Any]:
    """--language and --column as the config keys that they stand for."""
    keys: dict[str, Any] = {"language": language} if language else {}
    for column in columns or ():
        role, separator, name = column.partition("=")
        if not separator:
            raise ConfigError(f"Write --column as ROLE=NAME, such as toxic_sentence={column}.")
        first = keys.setdefault("columns", {}).setdefault(role, name)
        if first != name:
            raise ConfigError(f"--column names {role} twice: '{first}' and '{name}'.")
    return keys


def metric_keys(metrics: list[str] | None) -> dict[str, Any]:
    """--metric as the config key that it stands for."""
    parts = (metric.partition("=") for metric in metrics or ())
    given = [{name: {"function": function}} if equals else name for name, equals, function in parts]
    return {"metrics": given} if given else {}


def session(
    protocol: str | None,
    config: Path | None,
    test_set: str | None = None,
    language: str | None = None,
    columns: list[str] | None = None,
    *,
    is_gate: bool = False,
    **keys: object,
) -> "Session":
    """The session that a command's options describe. `keys` are further config keys."""
    from detoxeval.api.session import Session
    from detoxeval.api.settings import load_settings

    overrides = {"protocol": protocol, **reading_keys(language, columns), **keys}
    return Session(load_settings(config, overrides, test_set, is_gate=is_gate))


def _has_signature(path: Path) -> bool:
    from detoxeval.core.parquet import read_note

    return "signature" in read_note(path)


def check_output(
    output: Path | None,
    suffix: str,
    *inputs: Path | str,
    is_ours: Callable[[Path], bool] = _has_signature,
) -> None:
    """Refuse an --output that is an input or a file of the user's, before any work is wasted.

    `inputs` are files, folders or patterns. `is_ours` knows an earlier output.
    """
    if output is None:
        return
    from detoxeval.workspace.layout import RUN_RECORD
    from detoxeval.workspace.records import read_record

    if output.suffix.lower() != suffix:
        raise DetoxevalError(f"--output writes {suffix[1:]}, so {output} should end in {suffix}.")
    read = [Path(name).expanduser() for name in inputs]
    for pattern in filter(placeholders_in, map(str, inputs)):
        read += matching_paths(Path(), pattern)
    if lies_in(output, [path.resolve() for path in read]):
        raise DetoxevalError(f"--output would write {output}, which is an input or lies in one.")
    is_a_result = any(read_record(folder / RUN_RECORD) for folder in output.resolve().parents)
    require_replaceable(output, lambda path: is_ours(path) and not is_a_result)


def write_rows(output: Path | None, rows: "pl.DataFrame", **note: str) -> None:
    """Write any --output. The `signature` in its note is how `check_output` knows it again."""
    from detoxeval.core.parquet import write_parquet

    if output:
        write_parquet(output, rows, {"format": RESULTS_FORMAT, **note})


@contextmanager
def verdict_needed() -> Iterator[None]:
    """Make an error exit with `NO_VERDICT`, for a command whose exit 1 is its verdict."""
    try:
        yield
    except DetoxevalError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(NO_VERDICT) from None
    except (typer.Exit, typer.TyperException):
        raise
    except Exception:  # Python's own exit status would be 1, and pass for the verdict.
        traceback.print_exc()
        raise typer.Exit(NO_VERDICT) from None
