"""Seeded scores for the statistics, tables and report, with no model and no workflow."""

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.core.languages import GROUPS_2025
from detoxeval.protocols.registry import get_protocol
from detoxeval.scoring.bound_protocol import join_segments
from detoxeval.standings.roster import Entrant, Roster
from detoxeval.standings.standings import Origin, standings_of

PROTOCOL = get_protocol("pan2025")
AUTOMATIC = Origin(
    "Automatic metrics",
    "pan2025 (modified)",
    "protocol:pan2025+modified|v:1|toxicity:0a1b2c3d|similarity:4e5f6a7b|fluency:8c9d0e1f|refs:all",
    PROTOCOL,
)
JUDGE = Origin("Judge", "pan2025 (modified)", "judge:0a1b2c3d", PROTOCOL)
ALL_LANGUAGES = [lang for codes in GROUPS_2025.values() for lang in codes]


def segments(scores):
    """From team -> language -> each row's J, or None for a language left out."""
    frames = []
    sizes = {lang: len(j) for own in scores.values() for lang, j in own.items() if j is not None}
    for number, (team, own) in enumerate(scores.items()):
        rows = pl.concat(_rows(lang, own.get(lang), size) for lang, size in sizes.items())
        rows = rows.with_columns(row=pl.int_range(pl.len())).with_columns(
            source=pl.format("rude remark {}", "row"),
            output=pl.when(status="ok").then(pl.format(f"output{number}x remark {{}}", "row")),
            references=pl.concat_list(pl.format("secret remark {}", "row")),
        )
        frames.append(
            join_segments(PROTOCOL, team, rows, {"sta": [rows.with_columns(truncated=False)]})
        )
    return pl.concat(frames)


def noisy(levels, languages=("en", "de"), rows=60, seed=0, spread=0.1):
    """Each team's J varies around its level."""
    chance = np.random.default_rng(seed)
    return {
        team: {lang: chance.normal(level, spread, rows).clip(0, 1) for lang in languages}
        for team, level in levels.items()
    }


def roster(rank_runs="all", **entrants):
    listed = {team: Entrant(**own) for team, own in entrants.items()}
    return Roster(entrants=listed, rank_runs=rank_runs)


def standings(scores, roster=None, groups=GROUPS_2025, source=AUTOMATIC, **settings):
    frame = scores if isinstance(scores, pl.DataFrame) else segments(scores)
    languages = frame["lang"].unique(maintain_order=True).to_list()
    statistics = Statistics(**{"trials": 1_000} | settings)
    return standings_of(source, frame, languages, groups, roster or Roster(), statistics)


def _rows(lang, j, size):
    values = np.zeros(size) if j is None else np.asarray(j, float)
    status = "missing" if j is None else "ok"
    return pl.DataFrame({"lang": lang, "status": status, "sta": values, "sim": 1.0, "fl": 1.0})
