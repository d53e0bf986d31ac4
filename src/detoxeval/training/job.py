"""The training job: its order, its examples, and its process.

It runs as `python -m detoxeval.training.job ORDER MODEL`.
"""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from detoxeval.config.schema import Columns, Reading
from detoxeval.core.errors import DetoxevalError, Finding, InputError, some
from detoxeval.core.files import write_json, writing
from detoxeval.core.parquet import read_parquet
from detoxeval.core.process import claimed, collect_garbage_less
from detoxeval.core.signatures import signature
from detoxeval.ingest.alignment import loose
from detoxeval.ingest.headers import LABELLED_TEXTS
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.uploads import File
from detoxeval.judge.questions import QUESTIONS, TRAINING_RECORD
from detoxeval.models.labels import is_good
from detoxeval.models.resolved import ResolvedModel
from detoxeval.training.config import Recipe

FORMAT = 1

EXAMPLES = "examples.parquet"


class TrainingOrder(BaseModel):
    recipe: Recipe
    base: ResolvedModel
    reading: Reading = Reading()
    data: str
    """The hash of the labelled files."""
    template: str | None
    device: str
    gpus: list[str] = []
    folders: dict[str, Path] = {}
    labels: list[str] = []
    tokens: int = 0

    @property
    def stamp(self) -> str:
        """The hash of all that decides the trained weights."""
        settings = self.recipe.model_dump(exclude={"data", "base", "revision", "template"})
        if columns := self.reading.columns.model_dump(exclude_none=True):
            settings["columns"] = columns
        if self.reading.language and self.recipe.languages:
            settings["language"] = self.reading.language
        # A trained model brings the tokenizer that it was trained with, so no correction applies.
        base = self.base.uncorrected.signature
        return signature(FORMAT, settings, base, self.data, self.template)


_SCHEMA = pl.Schema({"group": pl.String(), "texts": pl.List(pl.String), "label": pl.Int64()})
_MOST_CLASSES = 50


def read_examples(
    recipe: Recipe, files: list[File], findings: list[Finding], reading: Reading
) -> tuple[pl.DataFrame, list[str]]:
    """`texts`, `label` and `held_out`, and the name of each label."""
    rows, names = (_pairs if recipe.kind == "judge" else _texts)(recipe, files, findings, reading)
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    lots = [
        int(signature(recipe.seed, loose(group).lower())[:8], 16) / 16**8
        for group in frame["group"]
    ]
    frame = frame.with_columns(held_out=pl.Series(lots, dtype=pl.Float64) < recipe.held_out)
    frame = frame.sample(
        min(frame.height, recipe.rows or frame.height), shuffle=True, seed=recipe.seed
    )
    for held_out, side in ((False, "training"), (True, "held-out")):
        if frame.filter(held_out=held_out)["label"].n_unique() < 2:
            message = f"The {side} rows of {recipe.data} have fewer than two different labels."
            raise InputError("no_rows", message)
    return frame.drop("group"), names


def _pairs(
    recipe: Recipe, files: list[File], findings: list[Finding], reading: Reading
) -> tuple[list[tuple[object, ...]], list[str]]:
    question = QUESTIONS[str(recipe.question)]
    labels = read_labels(files, reading, findings)
    if recipe.languages:
        labels = labels.filter(pl.col("lang").is_in(recipe.languages))
    rows: list[tuple[object, ...]] = []
    if question.name == "fluency":
        for text in ("source", "output"):
            rated = labels.select("source", pl.col(text).alias("text"), f"{text}_fluency")
            distinct = rated.drop_nulls().unique(maintain_order=True)
            rows += [
                (source, [rated_text], question.nearest(fluency))
                for source, rated_text, fluency in distinct.rows()
            ]
        if not rows:
            message = f"{recipe.data} has no 'neutral_fluency' or 'toxic_fluency' of single texts."
            raise InputError("missing_column", message)
        return rows, list(question.scores)
    column = "sim" if question.name == "content" else "sta"
    for at, (source, output, label) in enumerate(
        labels.select("source", "output", column).drop_nulls().rows()
    ):
        # Nearly always the source is the more toxic, and a judge would learn only its position.
        swapped = question.name == "toxicity" and at % 2
        texts = [output, source] if swapped else [source, output]
        rows.append((source, texts, question.nearest(1 - label if swapped else label)))
    return rows, list(question.scores)


def _texts(
    recipe: Recipe, files: list[File], findings: list[Finding], reading: Reading
) -> tuple[list[tuple[object, ...]], list[str]]:
    if recipe.header:
        files = [_headed(file, recipe.header) for file in files]
    columns = Columns(
        toxic_sentence=recipe.text_column, output=recipe.label_column, lang=reading.columns.lang
    )
    reading = reading.model_copy(update={"columns": columns})
    records = Reader(LABELLED_TEXTS, reading, findings=findings).read(files)
    if recipe.languages:
        records = [record for record in records if record.lang in recipe.languages]
    for record in records:
        if not (record.source and record.texts[0].strip()):
            raise InputError("malformed", f"{record.place}: the text or the label is empty.")
    labels = [re.sub(r"(?<=\d)\.0+$", "", record.texts[0].strip()) for record in records]
    names = sorted(set(labels), key=lambda name: (not is_good(name, "toxicity"), name))
    if len(names) > _MOST_CLASSES:
        message = f"'{recipe.label_column}' does not hold classes: it has {some(names)}."
        raise InputError("malformed", message)
    return [
        (record.source, [record.source], names.index(label))
        for record, label in zip(records, labels, strict=True)
    ], names


def _headed(file: File, header: tuple[str, ...]) -> File:
    suffix = Path(file.name).suffix.lower()
    if suffix not in (".tsv", ".csv"):
        raise InputError("unreadable", f"`header` is for TSV and CSV files, and not {file.name}.")
    line = ("," if suffix == ".csv" else "\t").join(header)
    return File(file.name, f"{line}\n".encode() + file.data.removeprefix(b"\xef\xbb\xbf"))


def train(order: TrainingOrder, folder: Path, target: Path) -> None:
    """`folder` has the examples, and gets the checkpoints."""
    import torch

    from detoxeval.models.runtime import Runtime
    from detoxeval.models.torch_settings import own_settings
    from detoxeval.training import learners

    recipe, base = order.recipe, order.folders["weights"]
    device = Runtime(order.device).device
    torch.manual_seed(recipe.seed)
    learner: learners.Learner = (
        learners.ClassifierLearner(base, order.labels, device)
        if order.template is None
        else learners.JudgeLearner(recipe, base, order.labels, order.template, device)
    )
    examples = read_parquet(folder / EXAMPLES)
    training, held_out = (
        (learner.encode([tuple(texts) for texts in split["texts"]]), split["label"].to_numpy())
        for split in (examples.filter(~pl.col("held_out")), examples.filter("held_out"))
    )
    with own_settings(device):
        before = learners.evaluate(learner, *held_out)
        steps = learners.fit(learner, recipe, *training, folder / "checkpoint.pt")
        after = learners.evaluate(learner, *held_out)
    record = {
        "format": FORMAT,
        "stamp": order.stamp,
        "recipe": recipe.model_dump(),
        "base": order.base.description(),
        "data": order.data,
        "labels": order.labels,
        "rows": {"training": len(training[1]), "held_out": len(held_out[1])},
        "steps": steps,
        "before": before,
        "after": after,
        "device": device,
        "versions": {name: version(name) for name in ("torch", "transformers")},
    }
    with writing(target):
        learner.save(target)
    write_json(target / TRAINING_RECORD, record)


def main() -> None:
    collect_garbage_less()
    os.environ["HF_HUB_OFFLINE"] = "1"
    path, target = map(Path, sys.argv[1:])
    order = TrainingOrder.model_validate_json(path.read_bytes())
    try:
        with claimed(order.gpus, path.parents[1] / "gpus"):
            train(order, path.parent, target)
    except DetoxevalError as error:
        sys.exit(f"\nCannot train from '{order.base.name}': {error}")


if __name__ == "__main__":
    main()
