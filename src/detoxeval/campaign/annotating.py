"""Write a round of human evaluation for a campaign's submissions. It needs no scores."""

import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.campaign.reading import PhaseReader
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, DetoxevalError, count, some, suggest
from detoxeval.core.files import write_bytes, writing
from detoxeval.core.languages import language_code
from detoxeval.human import forms
from detoxeval.human.dealing import Terms, deal
from detoxeval.human.rounds import KEY, Round
from detoxeval.judge.verdicts import sample_rows
from detoxeval.scoring.measuring import STATUS
from detoxeval.workspace import layout
from detoxeval.workspace.board import PhaseInputs
from detoxeval.workspace.folder import Workspace

_NAME = re.compile(r"\w[\w.-]{0,59}")


@dataclass(frozen=True)
class Request:
    """The options of `detoxeval annotate`."""

    name: str
    annotators: Sequence[str]
    """Each as NAME or NAME=LANG,LANG. Or one number, of people for each language."""
    per_item: int
    controls: int
    rows: int | None
    seed: int | None
    test_set: str | None
    teams: Sequence[str]


def write_round(workspace: Workspace, config: Config, request: Request) -> tuple[Round, list[str]]:
    """Draw a round and write its folder. Also gives remarks for the organiser."""
    target = workspace.root / layout.ANNOTATION / _checked(request.name, "A round")
    if target.exists():
        raise DetoxevalError(
            f"{target} exists, and is never overwritten, since its key is needed to read the "
            "answers. Give the new round another name."
        )
    reader = PhaseReader(workspace, config, _phase_name(config, request.test_set))
    phase = reader.read()
    if reader.unwritten:
        raise DetoxevalError("The baselines have yet to write. Run `detoxeval run` first.")
    annotators = _annotators(request.annotators, phase.languages)
    seed = config.judge_seed if request.seed is None else request.seed
    # A smaller sample is part of a larger one, so people and judges meet on the same rows.
    drawn = sample_rows(
        workspace.snapshots.frame(phase.snapshot),
        request.rows or config.judge_rows,
        config.judge_seed if config.judges else seed,
    )
    covered = [lang for lang in phase.languages if any(lang in own for own in annotators.values())]
    segments = pl.concat(_segments(workspace, phase, request.teams, covered, drawn))
    terms = Terms(request.name, annotators, request.per_item, request.controls, seed)
    made = deal(segments, phase.test_rows(workspace.snapshots), phase.name, terms)
    if not made.dealt:
        raise DetoxevalError(f"No submission has an output in {some(covered)}.")
    _write(target, made)
    return made, list(_remarks(phase, covered, made))


def _phase_name(config: Config, name: str | None) -> str:
    if name is None and len(config.phases) > 1:
        raise ConfigError(f"Choose one of {', '.join(config.phases)} with --test-set.")
    if name and name not in config.phases:
        raise ConfigError(f"There is no test set '{name}'. {suggest(name, config.phases)}")
    return name or next(iter(config.phases))


def _annotators(given: Sequence[str], languages: list[str]) -> dict[str, list[str]]:
    """Each annotator's languages."""
    if len(given) == 1 and given[0].isdecimal():
        return {f"{lang}-{at + 1}": [lang] for lang in languages for at in range(int(given[0]))}
    annotators: dict[str, list[str]] = {}
    for name, _, codes in (each.partition("=") for each in given):
        if _checked(name, "An annotator").casefold() in map(str.casefold, annotators):
            raise ConfigError(
                f"--annotator names {name} twice. Write {name}=en,de for two languages."
            )
        annotators[name] = [language_code(code) for code in codes.split(",") if code] or languages
        for code in (code for code in annotators[name] if code not in languages):
            raise ConfigError(f"The test set has no language '{code}'. {suggest(code, languages)}")
    return annotators


def _checked(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise ConfigError(
            f"{what} cannot be named {name!r}: use letters, digits, '.', '_' and '-'."
        )
    return name


def _segments(
    workspace: Workspace,
    phase: PhaseInputs,
    teams: Sequence[str],
    languages: list[str],
    drawn: list[int],
) -> Iterator[pl.DataFrame]:
    """Each team's sampled rows, in those of `languages` that it did not leave out."""
    slugs = {entry.team: slug for slug, entry in phase.scored.items()}
    for team in (team for team in teams if team not in slugs):
        raise ConfigError(f"No accepted submission is named '{team}'. {suggest(team, slugs)}")
    if not slugs:
        raise DetoxevalError(f"{phase.name} has no accepted submission.")
    chosen = {slugs[team]: languages for team in sorted(teams or slugs)}
    for slug, rows in phase.answers(workspace.snapshots, chosen):
        attempted = rows.filter(pl.col("output").is_not_null().any().over("lang"))
        sampled = attempted.filter(pl.col("row").is_in(drawn))
        yield sampled.with_columns(STATUS, team=pl.lit(phase.entries[slug].team))


def _write(target: Path, made: Round) -> None:
    """Write the round's folder whole or not at all."""
    files = {
        KEY: made.model_dump_json(indent=1).encode(),
        "label_studio/interface.xml": forms.interface(),
    }
    for annotator, codes in made.dealt.items():
        items = {code: made.items[code] for code in codes}
        files[f"sheets/{annotator}.xlsx"] = forms.workbook(annotator, items)
        files[f"label_studio/{annotator}.json"] = forms.tasks(annotator, items)
    staging = target.with_name(f".{uuid.uuid4().hex}")
    try:
        for name, data in files.items():
            write_bytes(staging / name, data, durable=True)
        with writing(target):
            (staging / "answers").mkdir()
            staging.rename(target)
    finally:
        if staging.exists():
            shutil.rmtree(staging)


def _remarks(phase: PhaseInputs, covered: list[str], made: Round) -> Iterator[str]:
    if refused := [entry.team for entry in phase.entries.values() if entry.refused]:
        yield f"Left out, since they are refused: {some(refused)}."
    if uncovered := [lang for lang in phase.languages if lang not in covered]:
        yield f"Left out, since nobody was named for them: {', '.join(uncovered)}."
    if made.unanswered:
        yield f"Not asked about, and scored 0: {count(len(made.unanswered), 'empty output')}."
    if long := sum(max(map(len, item.texts)) > forms.LONGEST_CELL for item in made.items.values()):
        yield f"Cut in the sheets at {forms.LONGEST_CELL:,} characters: {count(long, 'text')}."
