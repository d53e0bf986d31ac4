"""How far annotators agree, and which of them answer no better than chance."""

from collections.abc import Collection, Iterator

import polars as pl

from detoxeval.core.errors import Finding, count, some

FEWEST_SHARED, FEWEST_CHECKS = 30, 8
"""With fewer answers than these, an annotator's agreement and controls draw no finding."""
LEAST_AGREEMENT, LEAST_RIGHT = 0.1, 0.7
LEAST_DISTANCE = 0.1
"""Under this mean squared distance, an annotator nearly always says what the others say."""
_STANDARD_ERRORS = 2.5

_QUESTIONS = {
    "sta": "toxicity",
    "sim": "content",
    **dict.fromkeys(("fl", "source_fluency", "output_fluency"), "fluency"),
}
_UNIT = ("lang", "question", "item", "label")
_value, _theirs = pl.col("value"), pl.col("theirs")
_distance = (_value - _theirs) ** 2


def single_answers(judgements: pl.DataFrame) -> pl.DataFrame:
    """A line for each annotator's answer to one question on one item, controls apart.

    Fluency is each text's own rating where there is one. `versions` counts differing repeats.
    """
    named = judgements.drop_nulls(["annotator", "team"])
    rated_alone = pl.col("source_fluency").is_not_null() | pl.col("output_fluency").is_not_null()
    answers = named.with_columns(pl.when(~rated_alone).then("fl")).unpivot(
        list(_QUESTIONS), index=["annotator", "item", "lang"], variable_name="label"
    )
    answers = answers.drop_nulls().with_columns(question=pl.col("label").replace(_QUESTIONS))
    by_answer = answers.group_by("annotator", *_UNIT, maintain_order=True)
    return by_answer.agg(_value.mean(), versions=_value.n_unique())


def agreement(answers: pl.DataFrame) -> pl.DataFrame:
    """Krippendorff's alpha for each language and question, with squared differences as distances.

    That is 1 − the variance within items over the variance of all answers, in the items that were
    answered twice or more. It is null if all answers are the same.
    """
    shared = answers.filter(pl.len().over(_UNIT) > 1).with_columns(within=_value.var().over(_UNIT))
    alpha = pl.when(_value.n_unique() > 1).then(1 - pl.col("within").mean() / _value.var())
    figures = shared.group_by("lang", "question").agg(
        alpha=alpha.round(9),
        items=pl.col("item").n_unique(),
        answers=pl.len(),
        annotators=pl.col("annotator").n_unique(),
    )
    return figures.sort("lang", "question")


def annotators(judgements: pl.DataFrame, left_out: Collection[str]) -> pl.DataFrame:
    """Each annotator's progress, controls, and agreement with those who can be trusted."""
    named = judgements.drop_nulls("annotator")
    is_done = pl.all_horizontal(pl.col("sta", "sim", "fl").is_not_null())
    by_item = (
        named.sort("checks", descending=True, nulls_last=True, maintain_order=True)
        .group_by("annotator", "item")
        .agg(pl.col("checks", "right").first(), done=is_done.any())
    )
    table = by_item.group_by("annotator").agg(
        items=pl.len(),
        done=pl.col("done").sum(),
        checks=pl.col("checks").sum(),
        right=pl.col("right").sum(),
    )
    share = pl.when(pl.col("checks") > 0).then(pl.col("right") / pl.col("checks"))
    failing = table.filter(pl.col("checks") >= FEWEST_CHECKS, share < LEAST_RIGHT)
    suspects, pairs = set(failing["annotator"]), _pairs(single_answers(judgements))
    # A careless annotator pulls the others' agreement down, so one is set aside at a time.
    while True:
        trusted = pairs.filter(~pl.col("other").is_in([*left_out, *suspects]))
        if (worst := _worst(trusted, suspects, left_out)) is None:
            break
        suspects.add(worst)
    table = table.join(_with_others(trusted), "annotator", how="left")
    return table.sort("annotator").select(
        *("annotator", "items", "done", pl.col("shared").fill_null(0), "agreement"),
        controls="checks",
        controls_right=share,
        suspect=pl.col("annotator").is_in(list(suspects)),
        left_out=pl.col("annotator").is_in(list(left_out)),
    )


def review(table: pl.DataFrame, answers: pl.DataFrame) -> Iterator[Finding]:
    """Findings on the `annotators` table, and on the `single_answers` that count."""
    counted = table.filter(~pl.col("left_out"))
    for line in counted.filter("suspect").iter_rows(named=True):
        signs = []
        if line["agreement"] is not None:
            signs.append(
                f"agreement with the others is {line['agreement']:.2f} in "
                f"{count(line['shared'], 'answer')}, where chance gives 0"
            )
        if line["controls"]:
            signs.append(
                f"{line['controls_right']:.0%} of {count(line['controls'], 'control')} right"
            )
        message = (
            f"The annotator {line['annotator']} may have answered at random: {'; '.join(signs)}. "
            "To do without these answers, list the name under `annotation.leave_out`."
        )
        yield Finding("warning", "unreliable_annotator", message)
    behind = counted.filter(pl.col("done") < pl.col("items")).select("annotator", "done", "items")
    if progress := [f"{name} ({done:,} of {items:,})" for name, done, items in behind.rows()]:
        yield Finding("note", "unfinished_annotation", f"Not yet finished: {some(progress)}.")
    changed = answers.filter(pl.col("versions") > 1)["annotator"].value_counts().sort("annotator")
    for name, number in changed.iter_rows():
        message = (
            f"The annotator {name} gave {count(number, 'answer')} twice and differently, and the "
            "mean counts. If a later file replaces an earlier one, move the earlier one away."
        )
        yield Finding("warning", "changed_answers", message)


def _pairs(answers: pl.DataFrame) -> pl.DataFrame:
    """Each answer beside each `other` annotator's to the same question, which is `theirs`."""
    pairs = answers.join(answers.select(*_UNIT, other="annotator", theirs="value"), on=_UNIT)
    return pairs.filter(pl.col("annotator") != pl.col("other"))


def _with_others(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each annotator's `agreement`: 1 − their `distance` to the others over that `by_chance`.

    By chance, they would give the same answers to a question, but to other items. So 0 is also what
    someone gets who always gives the commonest answer.
    """
    by_question = pairs.group_by("annotator", "lang", "label").agg(
        shared=pl.col("item").n_unique(),
        pairs=pl.len(),
        observed=_distance.sum(),
        expected=(_value**2 + _theirs**2).sum() - 2 * _value.sum() * _theirs.mean(),
    )
    observed, expected = pl.col("observed").sum(), pl.col("expected").sum()
    return by_question.group_by("annotator").agg(
        pl.col("shared").sum(),
        agreement=pl.when(expected > 1e-9).then(1 - observed / expected).round(9),
        distance=(observed / pl.col("pairs").sum()).round(9),
        by_chance=expected / pl.col("pairs").sum(),
    )


def _worst(pairs: pl.DataFrame, suspects: set[str], left_out: Collection[str]) -> str | None:
    """The annotator not yet among `suspects` who is farthest from the others, if clearly too far.

    Where answers vary little, even careful people agree hardly more than by chance. So a low
    agreement counts only if the others, among themselves, do clearly better.
    """
    figures = _with_others(pairs).filter(
        ~pl.col("annotator").is_in(list(suspects)),
        pl.col("shared") >= FEWEST_SHARED,
        pl.col("distance") >= LEAST_DISTANCE,
    )
    for own in figures.sort("distance", "annotator", descending=True).iter_rows(named=True):
        name = own["annotator"]
        answers = pairs.filter(annotator=name)
        among_others = pairs.filter(
            ~pl.col("annotator").is_in([name, *suspects, *left_out]),
            pl.col("other") != name,
            pl.col("lang").is_in(answers["lang"].unique().to_list()),
        )
        others = _with_others(among_others.with_columns(annotator=pl.lit("")))
        if others.is_empty():  # Of two who disagree, either may be right.
            continue
        distance, agreement = others["distance"][0], others["agreement"][0] or 0.0
        due = min(distance, (1 - agreement) * own["by_chance"])
        error = answers.select(_distance.std()).item() / own["shared"] ** 0.5
        is_low = own["agreement"] < max(LEAST_AGREEMENT, agreement / 3)
        if is_low and own["distance"] - due > _STANDARD_ERRORS * error:
            return str(name)
    return None
