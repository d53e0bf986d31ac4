"""`detoxeval bundle`, `detoxeval scoring-program` and `detoxeval tira`."""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import begins_with, is_taken, require_replaceable, write_bytes


class Platform(StrEnum):
    CODABENCH = "codabench"
    CODALAB = "codalab"


def bundle(
    output: Annotated[Path, typer.Argument(help="The zip to write.")],
    directory: options.Directory = Path(),
    platform: Platform = Platform.CODABENCH,
    image: Annotated[
        str, typer.Option(help="The Docker image that the workers pull.")
    ] = "detoxeval-worker",
    title: str = "Text detoxification",
    protocol: Annotated[str | None, typer.Option(help="One of the campaign's.")] = None,
    queue: Annotated[
        str | None, typer.Option(metavar="VHOST", help="Your own queue of workers on Codabench.")
    ] = None,
) -> None:
    """Write a campaign as a competition bundle for Codabench or CodaLab."""
    from detoxeval.api.bundle import Competition
    from detoxeval.api.bundle import bundle as pack
    from detoxeval.workspace.folder import read_campaign

    if output.suffix.lower() != ".zip" or is_taken(output):
        raise DetoxevalError(f"{output} must be a new file that ends in .zip.")
    if queue is not None and platform != Platform.CODABENCH:
        raise DetoxevalError("--queue is for Codabench. On CodaLab, choose it after the upload.")
    config = read_campaign(directory)
    chosen = [name for name in config.protocol_names if protocol in (None, name)]
    if len(chosen) != 1:
        raise DetoxevalError(f"Choose one --protocol of: {', '.join(config.protocol_names)}.")
    data = pack(directory, config, Competition(platform, title, image, chosen[0], queue))
    write_bytes(output, data)
    if platform == Platform.CODABENCH and not queue:
        message = "Codabench's default queue ends a job after 600 s. Name your own with --queue."
        typer.echo(f"Warning: {message}", err=True)
    print(f"Wrote {output}. It holds the references: do not publish it.")
    print(f"Build its Dockerfile and push the image as {image}, then upload it to {platform}.")


def scoring_program(
    given: Annotated[Path, typer.Argument(metavar="INPUT", help="The folder with ref and res.")],
    output: Annotated[Path, typer.Argument(help="The folder for the scores.")],
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
) -> None:
    """Score one submission on a Codabench or CodaLab worker."""
    from detoxeval.api.scoring_program import run_scoring_program

    # A worker's home may be read-only, and nothing that it caches outlives the submission.
    with tempfile.TemporaryDirectory() as cache:
        run_scoring_program(options.session(protocol, config, cache=cache), given, output)


def tira(
    given: Annotated[Path, typer.Option("--input", "-i", help="The sources.")],
    prediction: Annotated[Path, typer.Option("--prediction", "-p", help="The outputs.")],
    golden: Annotated[Path | None, typer.Option("--golden", "-g", help="The references.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file, or a folder for evaluation.prototext."),
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="Without this or --config, pan2024, as on TIRA in 2024.")
    ] = None,
    config: options.ConfigFile = None,
    language: options.Language = None,
) -> None:
    """Score JSON Lines of id and text as a TIRA evaluator, and print prototext."""
    from detoxeval.api.scoring_program import run_tira_evaluator
    from detoxeval.core.languages import TASK_LANGUAGES, UNKNOWN_LANGUAGE, language_of_file
    from detoxeval.report.terminal import console, show_findings

    if output and (output.is_dir() or not output.suffix):
        output /= "evaluation.prototext"
    if output:
        require_replaceable(output, lambda path: begins_with(path, "measure{"))
    # The files name no language, and no score depends on it.
    paths = filter(None, (given, golden, prediction))
    named = (language_of_file(path.name, TASK_LANGUAGES) for path in paths)
    language = language or next(filter(None, named), UNKNOWN_LANGUAGE)
    session = options.session(protocol or (None if config else "pan2024"), config, None, language)
    measures = run_tira_evaluator(session, given, golden, prediction)
    show_findings(console(stderr=True), session.findings)
    print(measures, end="")
    if output:
        write_bytes(output, measures.encode())
