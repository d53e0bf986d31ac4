"""The command that rebuilds the heads."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from detoxeval.core.errors import DetoxevalError
from detoxeval.models.lite.heads import SHIPPED, save_heads
from recipes.lite import validation
from recipes.lite.building import Builder
from recipes.lite.pair_heads import fit_pairs


def main(
    data: Annotated[Path, typer.Argument(help="The folder of public data (see docs/lite.md).")],
    output: Annotated[Path, typer.Option(help="Where to write the heads.")] = SHIPPED,
    validate: Annotated[bool, typer.Option(help="Also print the model card's figures.")] = True,
    seed: int = 0,
) -> None:
    builder = Builder(data, seed)
    weights = builder.text_heads()
    pairs, labels = builder.features(weights), builder.labels
    save_heads(output, weights | fit_pairs(pairs, labels, seed))
    print(f"Wrote {output}.", flush=True)
    if not validate:
        return
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(f"Toxicity AUC on held-out texts\n{builder.toxicity_auc(weights)}")
        for name, folds in validation.splits(labels).items():
            figures = validation.agreement(validation.predictions(pairs, labels, folds, seed), seed)
            print(f"Spearman with people: {name}\n{figures}", flush=True)


try:
    typer.run(main)
except DetoxevalError as error:
    raise SystemExit(f"Error: {error}") from None
