"""Write a round of human evaluation: make blind items of the teams' outputs, and deal them out."""

import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

import polars as pl

from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, DetoxevalError, count, some, suggest
from detoxeval.core.files import write_bytes, writing
from detoxeval.core.languages import language_code, pieces_of
from detoxeval.core.signatures import signature
from detoxeval.human.rounds import Item, Round, Unanswered, files_of
from detoxeval.judge.verdicts import sample_rows
from detoxeval.scoring.measuring import STATUS
from detoxeval.workspace import layout
from detoxeval.workspace.board import PhaseInputs
from detoxeval.workspace.folder import Workspace

# No spreadsheet takes these letters for a number, a date or a word.
_CODE_LETTERS, _CODE_LENGTH = "bcdfghjklmnpqrstvwxz", 8
_FEWEST_PIECES = 5
_NAME = re.compile(r"\w[\w.-]{0,59}")


@dataclass(frozen=True)
class RoundRequest:
    """What the organiser chooses about a round."""

    name: str
    annotators: Sequence[str]
    """Each as NAME or NAME=LANG,LANG. Or one number, of people for each language."""
    per_item: int
    controls: int
    """How many control items each annotator gets."""
    rows: int | str
    seed: int
    teams: Sequence[str]


def write_round(
    workspace: Workspace, config: Config, phase: PhaseInputs, request: RoundRequest
) -> list[str]:
    """Draw a round and write its folder. Gives the lines that tell the organiser of it."""
    folder = layout.ANNOTATION / _checked(request.name, "A round")
    if (target := workspace.root / folder).exists():
        raise DetoxevalError(
            f"{target} exists, and is never overwritten, since its key is needed to read the "
            "answers. Give the new round another name."
        )
    annotators = _annotators(request.annotators, phase.languages)
    # A smaller sample is part of a larger one, so people and judges meet on the same rows.
    seed = config.judge_seed if config.judges else request.seed
    drawn = sample_rows(workspace.snapshots.frame(phase.snapshot), request.rows, seed)
    covered = [lang for lang in phase.languages if any(lang in own for own in annotators.values())]
    segments = pl.concat(_segments(workspace, phase, request.teams, covered, drawn))
    made = _deal(segments, phase.test_rows(workspace.snapshots), phase.name, annotators, request)
    if not made.dealt:
        raise DetoxevalError(f"No submission has an output in {some(covered)}.")
    _write(target, made)
    under = f" under `test_sets.{phase.name}`" if config.test_sets else ""
    return [
        *_remarks(phase, covered, made, request.per_item),
        f"Hand out the files in {target}/sheets or label_studio. Keep key.json.",
        "Put what comes back in answers/ there.",
        f"Then add `human_labels: {folder}` to the config{under}, and run again.",
    ]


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
        if unknown := [code for code in annotators[name] if code not in languages]:
            hint = suggest(unknown[0], languages)
            raise ConfigError(f"The test set has no language '{unknown[0]}'. {hint}")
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
    for team in teams:
        if team not in slugs:
            raise ConfigError(f"No accepted submission is named '{team}'. {suggest(team, slugs)}")
    if not slugs:
        raise DetoxevalError(f"{phase.name} has no accepted submission.")
    chosen = {slugs[team]: languages for team in sorted(teams or slugs)}
    for slug, rows in phase.answers(workspace.snapshots, chosen):
        attempted = rows.filter(pl.col("output").is_not_null().any().over("lang"))
        sampled = attempted.filter(pl.col("row").is_in(drawn))
        yield sampled.with_columns(STATUS, team=pl.lit(phase.entries[slug].team))


def _deal(
    segments: pl.DataFrame,
    test_rows: pl.DataFrame,
    test_set: str,
    annotators: dict[str, list[str]],
    request: RoundRequest,
) -> Round:
    """A round on `segments`: the sampled rows of every team, with `output` and `status`."""
    # With the teams in the seed, nobody can work out the order from the public seed and sources.
    chance = Random(signature(request.name, request.seed, segments.select("team", "output").rows()))
    items: dict[str, Item] = {}
    dealt: dict[str, list[str]] = {annotator: [] for annotator in annotators}

    def add(item: Item) -> str:
        code = "".join(chance.choices(_CODE_LETTERS, k=_CODE_LENGTH))
        return code if items.setdefault(code, item) is item else add(item)

    controls: dict[str, list[str]] = {}
    for (lang,), in_language in segments.group_by("lang", maintain_order=True):
        able = [name for name, languages in annotators.items() if lang in languages]
        if len(able) < request.per_item:
            raise ConfigError(
                f"Each item goes to {request.per_item} people, and {lang} has "
                f"{count(len(able), 'annotator')}. Name more, or lower --per-item."
            )
        for code in [add(item) for item in _merged(in_language, chance)]:
            chance.shuffle(able)
            for annotator in sorted(able, key=lambda name: len(dealt[name]))[: request.per_item]:
                dealt[annotator].append(code)
        sources = test_rows.filter(lang=lang)["source"].unique(maintain_order=True).to_list()
        controls[lang] = list(map(add, islice(_controls(lang, sources, chance), request.controls)))
    for annotator, codes in dealt.items():
        pool = [code for lang in annotators[annotator] for code in controls.get(lang, ())]
        if codes:
            codes += chance.sample(pool, min(len(pool), request.controls))
        chance.shuffle(codes)
        codes.sort(key=lambda code: items[code].lang)
    used = {code for codes in dealt.values() for code in codes}
    silent = segments.filter(pl.col("status") != "ok").select(list(Unanswered.model_fields))
    return Round(
        test_set=test_set,
        seed=request.seed,
        items={code: items[code] for code in sorted(used)},
        dealt={annotator: codes for annotator, codes in dealt.items() if codes},
        unanswered=[Unanswered(**line) for line in silent.iter_rows(named=True)],
    )


def _merged(segments: pl.DataFrame, chance: Random) -> list[Item]:
    """One item for each distinct pair of a source and an output, in random order."""
    writers: dict[tuple[str, str, str], list[tuple[str, int]]] = {}
    answered = segments.filter(status="ok").select("lang", "source", "output", "team", "row")
    for lang, source, output, team, row in answered.iter_rows():
        # Space at the ends cannot be seen.
        writers.setdefault((lang, source, output.strip()), []).append((team, row))
    items = [
        Item(lang=lang, source=source, output=output, source_first=_coin(chance), written_by=teams)
        for (lang, source, output), teams in writers.items()
    ]
    chance.shuffle(items)
    return items


def _controls(lang: str, sources: list[str], chance: Random) -> Iterator[Item]:
    """In turn, a text beside itself, beside another one, and beside its own words in disorder."""
    sources = chance.sample(sources, len(sources))
    for at, source in enumerate(sources * 3):
        kind = (at % len(sources) + at // len(sources)) % 3
        pieces, joint = pieces_of(source)
        if kind == 0:
            output, expected = source, {"sta": [0.5], "sim": [1.0]}
        elif kind == 1 and len(sources) > 1:
            output, expected = sources[(at + 1) % len(sources)], {"sim": [0.0]}
        elif kind == 2 and len(set(pieces)) >= _FEWEST_PIECES:
            # Every second word and then the rest, each backwards, so that no two stay in order.
            output = joint.join([*pieces[::-2], *pieces[-2::-2]])
            expected = {"output_fluency": [0.0, 0.5]}
        else:
            continue
        yield Item(
            lang=lang, source=source, output=output, source_first=_coin(chance), expected=expected
        )


def _coin(chance: Random) -> bool:
    return chance.random() < 0.5


def _write(target: Path, made: Round) -> None:
    """Write the round's folder whole or not at all."""
    staging = target.with_name(f".{uuid.uuid4().hex}")
    try:
        for name, data in files_of(made).items():
            write_bytes(staging / name, data, durable=True)
        with writing(target):
            (staging / "answers").mkdir()
            staging.rename(target)
    finally:
        if staging.exists():
            shutil.rmtree(staging)


def _remarks(phase: PhaseInputs, covered: list[str], made: Round, per_item: int) -> Iterator[str]:
    """How much work a round is, and what it leaves out."""
    real = [item for item in made.items.values() if item.written_by]
    outputs, asked = sum(len(item.written_by) for item in real), len(real) * per_item
    yield f"{count(outputs, 'output')} make {count(len(real), 'distinct item')}."
    loads = list(map(len, made.dealt.values()))
    yield (
        f"{count(sum(loads), 'judgement')} of four questions each: {asked:,} on those, and "
        f"{sum(loads) - asked:,} on controls."
    )
    each = f"{min(loads):,} to {max(loads):,}" if len(set(loads)) > 1 else f"{loads[0]:,}"
    yield f"{count(len(loads), 'annotator')}, with {each} each."
    if refused := [entry.team for entry in phase.entries.values() if entry.refused]:
        yield f"Left out, since they are refused: {some(refused)}."
    if uncovered := [lang for lang in phase.languages if lang not in covered]:
        yield f"Left out, since nobody was named for them: {', '.join(uncovered)}."
    if made.unanswered:
        yield f"Not asked about, and scored 0: {count(len(made.unanswered), 'empty output')}."
