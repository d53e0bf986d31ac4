"""The human evaluation of one board: its leaderboard, tables, and figures on the annotators."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.base import Assessment, Edition, Files, StoredTable, TableReader, under
from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import ConfigError, Finding, InputError, count, suggest
from detoxeval.core.signatures import signature
from detoxeval.human import quality
from detoxeval.human.answers import is_round, read_round
from detoxeval.human.config import Annotation
from detoxeval.human.labels import (
    beside_labels,
    human_segments,
    stale_labels,
    without_superseded,
)
from detoxeval.human.standings import PEOPLE, human_standings
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.uploads import File
from detoxeval.protocols.base import JOINT
from detoxeval.report import files, plain, tables, text
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import frame_grid, standings_sections
from detoxeval.standings.standings import Origin, Standings
from detoxeval.workspace.board import Board

_ON_ANNOTATORS = ("answers.csv", "agreement.csv", "annotators.csv")
_AS_TEXT = "tables/text/human.txt"
_APPENDIX = "human_appendix"


class Human(Assessment):
    locations: list[str]
    settings: Annotation
    tables: list[StoredTable] = []

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        locations = list(phase.human_labels or ())
        return (
            [cls(key="human", locations=locations, settings=phase.annotation)] if locations else []
        )

    @classmethod
    def recorded(cls, published: Sequence[Self]) -> dict[str, object]:
        record: dict[str, object] = {"human_labels": None}
        for each in published:
            settings = each.settings.model_dump(exclude_defaults=True)
            record = {"human_labels": each._digest, "annotation": settings}
        return record

    def read(self, board: Board, read_table: TableReader) -> None:
        scales = self.settings.scale.model_dump()
        self.tables = [
            read_table(location, partial(_read_judgements, location, self.settings), scales)
            for location in self.locations
        ]
        self.remarks = [finding for table in self.tables for finding in table.findings]

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        in_folder = (
            *files.SCORE_FILES,
            *_ON_ANNOTATORS,
            *files.statistics_file_names(with_movement=False),
        )
        documents = files.table_file_names(_documents(board))
        return [*(f"{self.key}/{name}" for name in in_folder), *documents, _AS_TEXT]

    def make(self, edition: Edition) -> Files:
        board, left_out = edition.board, self.settings.leave_out
        judgements = pl.concat(edition.snapshots.frame(table.snapshot) for table in self.tables)
        names = judgements.drop_nulls("file")["annotator"].drop_nulls().unique().sort().to_list()
        if unknown := [name for name in left_out if name not in names]:
            hint = suggest(unknown[0], names) if names else "None has an annotator."
            raise ConfigError(f"`annotation.leave_out`: no answer is by '{unknown[0]}'. {hint}")
        # A control has no team. A team that was removed has its labels, and no place any more.
        teams = [entry.team for entry in board.phase.entries.values()]
        judgements = judgements.filter(pl.col("team").is_in(teams).fill_null(True))
        is_left_out = pl.col("annotator").is_in(list(left_out)).fill_null(False)
        counted = without_superseded(judgements.filter(~is_left_out), edition.segments)
        labels = human_segments(counted, edition.test_rows)
        edition.labels = labels.filter(status="ok")
        stale = stale_labels(edition.segments, labels)
        standings = self._standings(edition, labels, [team for team, _ in stale])
        edition.findings += stale
        current = beside_labels(edition.segments.select("team", "row", "output"), labels)
        labelled = edition.labels.join(current.filter("same"), ["team", "row"], "semi")
        headings = standings.origin.headings
        edition.layers.append(Layer("People", labelled, headings, without_references=[*headings]))

        answers, people = quality.single_answers(counted), quality.annotators(judgements, left_out)
        edition.findings += [(None, finding) for finding in quality.review(people, answers)]
        given = judgements.drop_nulls("file").drop(
            "output", "unanswered", "checks", "right", "vote"
        )
        frames = (given.with_columns(left_out=is_left_out), quality.agreement(answers), people)
        origin = standings.origin
        made = files.score_files(
            origin.label, origin.signature, labels, standings.summary, standings.board
        )
        made |= files.statistics_files(standings, ())
        for name, frame in zip(_ON_ANNOTATORS, frames, strict=True):
            made[name] = text.csv(frame.with_columns(protocol=pl.lit(origin.label)))
        yield from under(self.key, made)
        yield from _tables(board, standings).items()
        _add_sections(edition, standings, *frames[1:])

    def show(self, out: Console, board: Board) -> None:
        out.print(f"\n{(board.folder / _AS_TEXT).read_text('utf-8')}", soft_wrap=True)

    @property
    def _digest(self) -> str:
        digests = [table.digest for table in self.tables]
        return digests[0] if len(digests) == 1 else signature(digests)

    @property
    def _signature(self) -> str:
        chosen = self.settings.model_dump(exclude_defaults=True)
        return f"labels:{self._digest}" + f"|annotation:{signature(chosen)[:8]}" * bool(chosen)

    def _standings(self, edition: Edition, labels: pl.DataFrame, stale: list[str]) -> Standings:
        board, roster, left_out = edition.board, edition.roster, self.settings.leave_out
        complete = labels.drop_nulls(JOINT)["lang"]
        labelled = [lang for lang in board.phase.languages if lang in complete]
        notes = [
            "A system's J in a language is the product of its mean labels for toxicity, content "
            "and fluency.",
            *board.phase.notes,
        ]
        if labelled != board.phase.languages:
            notes.append(f"There are labels in {', '.join(labelled) or 'no language'} only.")
        if left_out:
            notes.append(f"The answers of {count(len(left_out), 'annotator')} are left out.")
        if stale:
            names = ", ".join(map(roster.name, stale))
            notes.append(f"Some labels of {names} are of other outputs than the submitted ones.")
        origin = Origin(
            "Human evaluation",
            "human labels",
            self._signature,
            PEOPLE,
            {},
            notes,
            is_scored=False,
        )
        if roster.rank_runs == "mean":  # People seldom see every seed, so each run stands alone.
            roster = roster.model_copy(update={"rank_runs": "all"})
        config, languages = board.config, board.phase.languages
        standings, findings = human_standings(
            origin,
            labels,
            languages,
            config.language_groups,
            roster,
            config.statistics,
            set(edition.standings.left_out.rows()),
        )
        edition.findings += findings
        return standings


def _read_judgements(
    location: str,
    settings: Annotation,
    files: list[File],
    reading: Reading,
    findings: list[Finding],
) -> pl.DataFrame:
    if not is_round(files):
        return read_labels(files, reading, findings, settings.scale)
    try:
        return read_round(files, reading.limits, findings)
    except InputError as error:
        message = f"The round {location} cannot be read. {error}"
        raise InputError(error.code, message, error.line) from error


def _documents(board: Board) -> dict[str, list[str]]:
    """By document, the names of its tables, whichever languages have labels so far."""
    names = (
        f"human_{name}" for name in tables.paper_table_names(board.rankings, with_movement=False)
    )
    appendix = [f"{_APPENDIX}_{lang}" for lang in board.phase.languages]
    return {name: [name] for name in names} | {_APPENDIX: appendix}


def _tables(board: Board, standings: Standings) -> dict[str, bytes]:
    appendix = (tables.appendix_table([standings], lang) for lang in standings.languages)
    made = {
        f"human_{table.name}": table.renamed(f"human_{table.name}")
        for table in (*tables.paper_tables(standings), *appendix)
    }
    documents = {
        document: [made.get(name) or tables.Table.empty(name) for name in names]
        for document, names in _documents(board).items()
    }
    boards = [made[f"human_leaderboard_{column}"] for column in standings.rankings]
    shown = plain.as_text(boards) or "No output has all its human labels yet.\n"
    return files.table_files(documents, board.prefix) | {_AS_TEXT: shown.encode()}


def _add_sections(
    edition: Edition, standings: Standings, agreement: pl.DataFrame, people: pl.DataFrame
) -> None:
    parts = list(standings_sections(standings)[0].parts) if standings.rankings else []
    if agreement.height:
        note = "Krippendorff's alpha is 1 if annotators always agree, and 0 if only by chance."
        parts.append(frame_grid("Agreement between annotators", agreement, note))
    edition.sections.append(Section("Human labels", parts))
    if people.height:
        note = "Agreement is with the others, and is 0 by chance. Controls have known answers."
        edition.private_sections.append(Section("Annotators", [frame_grid("", people, note)]))
