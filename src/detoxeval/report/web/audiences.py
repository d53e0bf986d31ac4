"""Who is told what. The task's texts and the teams' findings enter a page only through here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from detoxeval.core.errors import FROM_REFERENCES, Finding, count
from detoxeval.core.teams import REFERENCES, slug
from detoxeval.ingest.testsets import SCHEMA
from detoxeval.protocols.base import JOINT, REASONS
from detoxeval.protocols.registry import PROTOCOLS
from detoxeval.report.text import visible
from detoxeval.report.web import rows
from detoxeval.report.web.charts import comparison
from detoxeval.report.web.dossiers import Dossier, dossiers_of, findings_grid
from detoxeval.report.web.explanations import meanings, summary_section, terms_of, what_j_means
from detoxeval.report.web.parts import Grid, Part, Piece, Prose, Section, Value, Who, page
from detoxeval.report.web.sections import has_lone_scores
from detoxeval.standings.details import FAILED, Details
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Standings

_NO_ROW_SCORES = (
    "A row's automatic scores would give its reference away, so they are not shown until the "
    "organisers release the references."
)
_NO_LONE_SCORES = (
    "Some of these figures rest on a single row, and would give its reference away. They are not "
    "shown until the organisers release the references."
)


@dataclass(frozen=True)
class Pages:
    """One board's pages, by audience."""

    organisers: bytes
    public: bytes
    feedback: Mapping[str, bytes]
    """By team."""


@dataclass(frozen=True)
class Report:
    """All that one board's pages can show, from which each audience gets its part."""

    title: str
    standings: Standings
    others: Sequence[Standings]
    """Those of judges and people."""
    details: Details
    sections: Sequence[Section]
    """The sections for everyone, which therefore hold no text of the task."""
    private: Sequence[Section]
    """The sections for the organisers alone."""
    about: Section
    segments: pl.DataFrame
    test_rows: pl.DataFrame
    references_released: bool
    layers: Sequence[rows.Layer]
    """What judges, people and the relations say of single outputs."""
    findings: Mapping[str, Sequence[Finding]]
    """The findings on each scored team."""
    refused: Mapping[str, Sequence[Finding]]
    """The findings on each team that was not scored."""
    remarks: Sequence[Finding]
    """The findings on the test set and the teams sheet."""

    def pages(self, *, for_others: bool) -> Pages:
        """The organisers' page. The public and the teams get theirs only `for_others`."""
        tests = self.details.pair_tests
        teams = {team: each.who for team, each in self._dossiers.items() if team in self.findings}
        # Most of the time goes to polars and gzip, which leave other threads to run.
        with ThreadPoolExecutor(2) as beside:
            every_row = beside.submit(self._every_row, teams)
            terms = terms_of(self.standings, [*self._headings, *self.standings.averages])
            compared = [comparison(self.standings, tests) | {"terms": terms}] if tests else []
            feedback = dict(self._for_teams(beside)) if for_others else {}
            organisers = self._for_organisers(compared, *every_row.result())
        return Pages(organisers, self._for_the_public(compared) if for_others else b"", feedback)

    def _every_row(self, teams: dict[str, Who]) -> tuple[Section, dict[str, str]]:
        """The organisers' section of rows, and the packed texts that it shows."""
        shown = rows.rows_that_fit(self._scored_rows, self.segments)
        hard = self.details.failed_by_all
        packed = {
            "test-rows": rows.pack_test_rows(shown, hard),
            "answers": rows.pack_answers(shown, teams, self.segments, self._layers),
        }
        note = self._extent(shown)
        if hard:
            note += (
                f" In {count(len(hard), 'source')}, every system's J is under {FAILED}. That is "
                "often the test set's fault, and the filter Sources finds them."
            )
        return self._rows_section(note) if teams else Section("Rows", []), packed

    def _rows_section(self, note: str) -> Section:
        terms = terms_of(self.standings, self._headings)
        part = {"part": "Rows", "note": note, "terms": terms, "reads_rows": True}
        return Section("Rows", [part], view="rows")

    def _for_organisers(
        self, compared: list[dict[str, object]], every_row: Section, packed: dict[str, str]
    ) -> bytes:
        refusals = [findings_grid(self._name(team), found) for team, found in self.refused.items()]
        remarks = findings_grid("", self.remarks, {"view": "rows"} if self.findings else None)
        sections = [
            self._summary(self.others),
            *self.sections,
            *self.private,
            Section("Compare", [part | {"reads_rows": True} for part in compared], view="compare"),
            every_row,
            self._teams(self._dossiers, self.findings),
            Section("Refused", refusals, view="standings"),
            Section("Remarks", [remarks] if self.remarks else [], view="about"),
        ]
        audience = "It includes every text, and any references."
        return self._page(audience, sections, packed, self.refused)

    def _for_the_public(self, compared: list[dict[str, object]]) -> bytes:
        # A finding's message may quote a file, so only its code is published.
        lines = [
            [Value(self._name(team)), Value(_codes(found))] for team, found in self.refused.items()
        ]
        refusals = [Grid("", ["System", "Reason"], lines)] if lines else []
        sections = [
            self._summary(self._quotable),
            *map(self._safe_in_public, self.sections),
            Section("Compare", compared, view="compare"),
            self._teams(self._dossiers, {}),
            Section("Refused", refusals, view="standings"),
        ]
        return self._page("Public results.", sections, {}, self.refused)

    def _safe_in_public(self, section: Section) -> Section:
        if section.has_lone_scores and len(self._hidden_rows):
            return replace(section, parts=[Prose([_NO_LONE_SCORES])])
        return section

    @cached_property
    def _hidden_rows(self) -> pl.Series:
        """The rows whose references are still secret."""
        rows = self._scored_rows.filter(pl.col("references").list.len() > 0)["row"]
        return rows.clear() if self.references_released else rows

    def _for_teams(self, beside: Executor) -> Iterator[tuple[str, bytes]]:
        """Each team's page. Which rows and findings it has never depends on a hidden reference."""
        hidden = self._hidden_rows
        withheld = {"near_identical_teams", *(FROM_REFERENCES if len(hidden) else ())}
        layers = [layer.hiding(hidden) for layer in self._layers if not layer.is_private]
        by_team = self.segments.partition_by("team", as_dict=True)
        no_references = pl.col("references").list.head(0)
        open_rows = self._scored_rows.select(SCHEMA.names()).with_columns(no_references)
        systems = [team for team in self.findings if gets_feedback(team, self._roster)]

        def pack(team: str) -> tuple[pl.DataFrame, str]:
            own = by_team.get((team,), self.segments.clear())
            shown = rows.rows_that_fit(open_rows, own)
            return shown, rows.pack_answers(shown, {team: self._dossiers[team].who}, own, layers)

        packs = beside.map(pack, systems)
        sources: dict[int, str] = {}
        for team, (shown, answers) in zip(systems, packs, strict=True):
            if shown.height not in sources:
                sources[shown.height] = rows.pack_test_rows(shown, None)
            told = {team: [each for each in self.findings[team] if each.code not in withheld]}
            extent = self._extent(shown) if shown.height < open_rows.height else ""
            note = f"{_NO_ROW_SCORES} {extent}".strip() if len(hidden) else extent
            sections = [
                Section("In short", [what_j_means(self.standings)], id="summary", view="team"),
                self._teams([team], told, has_row_scores=hidden.is_empty()),
                self._rows_section(note),
            ]
            yield self._feedback(
                team, sections, {"test-rows": sources[shown.height], "answers": answers}
            )
        for team, findings in self.refused.items():
            reasons = findings_grid("This submission was not scored", findings)
            yield self._feedback(team, [Section("Refused", [reasons], view="team")], {})

    def _feedback(
        self, team: str, sections: list[Section], packed: dict[str, str]
    ) -> tuple[str, bytes]:
        audience = f"Feedback for {self._name(team)}."
        return team, self._page(audience, sections, packed, ())

    def _page(
        self,
        audience: str,
        sections: Sequence[Section],
        packed: dict[str, str],
        refused: Iterable[str],
    ) -> bytes:
        subtitle = f"Scored under the protocol {self.standings.origin.label}. {audience}"
        terms = {"part": "Terms", "meanings": meanings(self.standings)}
        closing = (Section("What the numbers mean", [terms], "legend", "about"), self.about)
        names = {slug(team): self._name(team) for team in refused}
        return page(self.title, subtitle, [*sections, *closing], packed, names)

    def _teams(
        self,
        teams: Iterable[str],
        findings: Mapping[str, Sequence[Finding]],
        *,
        has_row_scores: bool = True,
    ) -> Section:
        """The details of `teams`. Those in `findings` are the ones whose rows the page holds."""
        dossiers = []
        invitation = "Go to its rows, the worst first" if has_row_scores else "Go to its rows"
        for team in teams:
            dossier = self._dossiers[team]
            to_rows = {"view": "rows", "by": dossier.who.slug}
            parts: list[Part] = [*dossier.grids]
            if team in findings:
                parts.insert(0, Prose([Value(invitation, link=to_rows)]))
            elif len(runs := self.standings.runs.get(team, ())) > 1:
                named: list[Piece] = []
                for run in runs:
                    named += [", ", self._dossiers[run].who]
                parts.insert(0, Prose(["It is the mean of the runs ", *named[1:], "."]))
            if findings.get(team):
                parts.append(findings_grid("Findings", findings[team], to_rows))
            dossiers.append({"who": dossier.who, "parts": parts})
        shown = [{"part": "Dossiers", "teams": dossiers}] if dossiers else []
        return Section("One system's results", shown, id="teams", view="team")

    def _extent(self, shown: pl.DataFrame) -> str:
        """A sentence on whether the page holds every row."""
        limits = f"{rows.MOST_SEGMENTS:,} outputs or {rows.MOST_TEXT_MB} MB of their text"
        if shown.height == self._scored_rows.height:
            return f"This page holds every row, as it does up to {limits}."
        return (
            f"This page holds only {shown.height:,} of the {self._scored_rows.height:,} test rows, "
            f"evenly spaced, since it stops at {limits}. The scores count them all, and "
            "segments.parquet has them."
        )

    def _name(self, team: str) -> str:
        return visible(self._roster.name(team))

    @property
    def _roster(self) -> Roster:
        return self.standings.submissions.roster

    @cached_property
    def _quotable(self) -> list[Standings]:
        """The other standings, but for those whose figures could give a reference away."""
        is_secret = len(self._hidden_rows) > 0
        return [each for each in self.others if not (is_secret and has_lone_scores(each))]

    @cached_property
    def _dossiers(self) -> dict[str, Dossier]:
        return dossiers_of(self.standings, self._quotable, self.details)

    @cached_property
    def _layers(self) -> list[rows.Layer]:
        origin = self.standings.origin
        numbers = {JOINT: "J"} | origin.short_headings
        decimals = {name: metric.decimals for name, metric in origin.protocol.metrics.items()}
        joined = origin.protocol.definition.metrics if origin.protocol.is_product else ()
        own = rows.Layer(
            origin.title,
            self.segments,
            numbers,
            decimals=decimals,
            factors={metric.name: metric.meaning for metric in joined},
            # Ours read no reference. Another package's may.
            without_references=[REASONS] if origin.protocol.name in PROTOCOLS.built_in else [],
        )
        return [own, *self.layers]

    @cached_property
    def _scored_rows(self) -> pl.DataFrame:
        return self.test_rows.filter(~pl.col("excluded"))

    def _summary(self, others: Sequence[Standings]) -> Section:
        return summary_section(self.standings, others, list(map(self._name, self.refused)))

    @property
    def _headings(self) -> list[str]:
        return list(self.standings.origin.short_headings.values())


def gets_feedback(team: str, roster: Roster) -> bool:
    """Whether a scored entry is a system, and not a line of references."""
    return team != REFERENCES and roster.kind(team) != "reference"


def _codes(findings: Sequence[Finding]) -> str:
    errors = (finding.code for finding in findings if finding.severity == "error")
    return ", ".join(dict.fromkeys(errors))
