"""Train lite2, and write its weights into the package. An interrupted run resumes."""

import argparse
from pathlib import Path

from safetensors.torch import save_file

from detoxeval.models import hub
from detoxeval.models.lite2 import BASE, BASE_REVISION, TRAINED
from recipes.lite2 import stages
from recipes.lite2.training import Trainer

SEED = 0
_WARM_UP = 59.88 / 1_050  # About 60 of the first stage's 1,050 steps.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that recipes/README.md describes")
    parser.add_argument("checkpoints", type=Path, help="a folder for 30 MB a stage")
    options = parser.parse_args()
    first, second = stages.first_stage(options.data, SEED), stages.second_stage(options.data, SEED)
    trainer = Trainer(hub.fetch(BASE, BASE_REVISION, ["*.safetensors"]), options.checkpoints, SEED)
    trainer.train(first, lambda done: min(1, done / _WARM_UP))
    trainer.train(second, lambda done: 1 - done)
    save_file(trainer.weights(), TRAINED)
    print(f"Wrote {TRAINED}. Raise the protocol's version, and run `python -m benchmarks.gate`.")


if __name__ == "__main__":
    main()
