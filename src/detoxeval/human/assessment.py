"""The human evaluation of one board: its leaderboard, tables, and figures on the annotators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Scores, StoredTable, TableReader
from detoxeval.assessments.ranked import Ranked, outline_of, ranked_files, show_text
from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import ConfigError, Finding, InputError, count, suggest
from detoxeval.core.signatures import signature
from detoxeval.human import quality
from detoxeval.human.answers import is_round, read_round
from detoxeval.human.config import Annotation
from detoxeval.human.labels import (
    current_and_stale,
    human_segments,
    stale_warnings,
    without_superseded,
)
from detoxeval.human.standings import PEOPLE, human_standings
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.uploads import File
from detoxeval.protocols.base import JOINT
from detoxeval.report import plain, tables
from detoxeval.report.files import Files, appendix_files, labelled_csv, of_part, under
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import frame_grid, standings_sections
from detoxeval.standings.analysis import analyse
from detoxeval.standings.standings import Origin
from detoxeval.workspace.board import Board

_LABEL = "human labels"
_AS_TEXT = "tables/text/human.txt"


@dataclass(frozen=True)
class HumanResult(Ranked):
    """Its segments are people's labels."""

    current_labels: pl.DataFrame
    """The segments whose labels are of the output that the team now has."""
    answers: pl.DataFrame
    agreement: pl.DataFrame
    annotators: pl.DataFrame

    def sections(self) -> list[Section]:
        parts = []
        if self.agreement.height:
            note = "Krippendorff's alpha is 1 if annotators always agree, and 0 if only by chance."
            parts.append(frame_grid("Agreement between annotators", self.agreement, note))
        return standings_sections(self.analysis, parts) if self.standings.rankings else []

    def private_sections(self) -> list[Section]:
        note = "Agreement is with the others, and is 0 by chance. Controls have known answers."
        grid = frame_grid("", self.annotators, note)
        return [Section("Annotators", [grid] if grid.rows else [])]

    def layers(self) -> list[Layer]:
        headings = self.standings.origin.headings
        return [Layer("People", self.current_labels, headings, without_references=[*headings])]


class Human(Assessment[HumanResult]):
    needs = (Automatic,)

    key: str = "human"
    locations: list[str]
    settings: Annotation
    tables: list[StoredTable] = []

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        locations = list(phase.human_labels or ())
        return [cls(locations=locations, settings=phase.annotation)] if locations else []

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

    def assess(self, scores: Scores, needed: NeededResults) -> HumanResult:
        automatic, left_out = needed.one(Automatic).standings, self.settings.leave_out
        judgements = self._judgements(scores)
        is_left_out = pl.col("annotator").is_in(list(left_out)).fill_null(False)
        counted = without_superseded(judgements.filter(~is_left_out), scores.segments)
        labels = human_segments(counted, scores.test_rows)
        current, stale = current_and_stale(labels, scores.segments)
        origin = self._origin(scores.board, labels, stale["team"].unique().sort().to_list())
        standings, findings = human_standings(
            origin, labels, automatic, scores.board.config.statistics
        )
        answers, people = quality.single_answers(counted), quality.annotators(judgements, left_out)
        on_people = [(None, finding) for finding in quality.review(people, answers)]
        given = judgements.drop_nulls("file").drop(
            "output", "unanswered", "checks", "right", "vote"
        )
        return HumanResult(
            labels,
            analyse(standings, labels, before=automatic),
            current,
            given.with_columns(left_out=is_left_out),
            quality.agreement(answers),
            people,
            findings=[*findings, *stale_warnings(stale), *on_people],
        )

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[HumanResult]:
        outline = outline_of(board, f"{self.key}/")
        on_annotators: Files[HumanResult] = {
            "answers.csv": lambda result: labelled_csv(result.answers, _LABEL),
            "agreement.csv": lambda result: labelled_csv(result.agreement, _LABEL),
            "annotators.csv": lambda result: labelled_csv(result.annotators, _LABEL),
        }
        return {
            **ranked_files(outline),
            **of_part(lambda result: [result.standings], appendix_files(outline)),
            **under(outline.folder, on_annotators),
            _AS_TEXT: _as_text,
        }

    def show(self, out: Console, board: Board) -> None:
        show_text(out, board, _AS_TEXT)

    @property
    def _digest(self) -> str:
        digests = [table.digest for table in self.tables]
        return digests[0] if len(digests) == 1 else signature(digests)

    @property
    def _signature(self) -> str:
        chosen = self.settings.model_dump(exclude_defaults=True)
        labels = f"labels:{self._digest}"
        return f"{labels}|annotation:{signature(chosen)[:8]}" if chosen else labels

    def _judgements(self, scores: Scores) -> pl.DataFrame:
        """Every answer about a control, or about a team that is still in the campaign."""
        judgements = pl.concat(scores.snapshots.frame(table.snapshot) for table in self.tables)
        names = judgements.drop_nulls("file")["annotator"].drop_nulls().unique().sort().to_list()
        if unknown := [name for name in self.settings.leave_out if name not in names]:
            hint = suggest(unknown[0], names) if names else "None has an annotator."
            raise ConfigError(f"`annotation.leave_out`: no answer is by '{unknown[0]}'. {hint}")
        teams = [entry.team for entry in scores.board.phase.entries.values()]
        return judgements.filter(pl.col("team").is_in(teams).fill_null(True))

    def _origin(self, board: Board, labels: pl.DataFrame, stale: list[str]) -> Origin:
        """`stale` are the teams that have labels of other outputs than their current ones."""
        roster, left_out = board.roster, self.settings.leave_out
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
        origin = Origin("Human evaluation", _LABEL, self._signature, PEOPLE, notes=notes)
        return replace(origin, is_scored=False, raters="people")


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


def _as_text(result: HumanResult) -> bytes:
    """The leaderboards, for the terminal."""
    rankings = result.standings.rankings.values()
    shown = plain.as_text(tables.leaderboard_table(result.analysis, each) for each in rankings)
    return (shown or "No output has all its human labels yet.\n").encode()
