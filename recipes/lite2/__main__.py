"""The command that rebuilds `lite2`'s weights. It uses `lite`'s heads as they ship."""

from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from detoxeval.core.errors import DetoxevalError
from detoxeval.models.lite2.model import Lite2
from detoxeval.models.lite2.weights import CRITIC, SHIPPED, save_weights
from recipes.lite import data as lite_data
from recipes.lite import validation
from recipes.lite.building import fetch_encoder
from recipes.lite2 import mix
from recipes.lite2.evidence import held_out_evidence
from recipes.lite2.examples import lessons
from recipes.lite2.fine_tuning import Tuner

_PACES = (1, 0.5)  # Of the broad pass, and of the one on hard cases.


def main(
    data: Annotated[Path, typer.Argument(help="The folder of public data (see docs/lite.md).")],
    output: Annotated[Path, typer.Option(help="Where to write the weights.")] = SHIPPED,
    seed: int = 0,
) -> None:
    human, folders = lite_data.human_pairs(data), fetch_encoder()
    tuner = Tuner(folders["weights"])
    passes = lessons(data, tuner.embed, seed)
    critic = tuner.blank_critic(seed)
    for examples, pace in zip(passes, _PACES, strict=True):
        tuner.fit(critic, examples, pace, seed)
    # The mix is fitted to the critic as it ships, in 16 bits.
    weights = {
        CRITIC + name: tensor.numpy().astype(np.float16).astype(np.float32)
        for name, tensor in critic.state_dict().items()
    }
    rows = held_out_evidence(Lite2(folders, "cpu", False, weights), human, seed)
    save_weights(output, weights | mix.fit_mix(rows))
    print(f"Wrote {output}.", flush=True)
    predicted = mix.predictions(rows)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(f"Spearman with people\n{validation.agreement(predicted, seed)}")
        print(f"The relations\n{mix.detection(predicted)}")


try:
    typer.run(main)
except DetoxevalError as error:
    raise SystemExit(f"Error: {error}") from None
