"""Boosted trees, in the form that `scores.py` reads."""

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np

from detoxeval.models.lite.heads import Array

_DEPTH, _ROUNDS = 4, 140
_SETTINGS = {
    "objective": "cross_entropy",
    "max_depth": _DEPTH,
    "num_leaves": 2**_DEPTH,
    "learning_rate": 0.06,
    "min_data_in_leaf": 40,
    "lambda_l2": 10,
    "feature_fraction": 0.2,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def fit_trees(inputs: Array, wanted: Array, worth: Array, seed: int) -> dict[str, Array]:
    """Fit one ensemble for each column of `wanted`, whose NaN are not trained on.

    A leaf's path lists its turns: 2n + 1 is left at split n, 2n + 2 is right, and 0 is no turn.
    """
    splits: list[tuple[int, float]] = []

    def leaves_under(node: dict[str, Any], path: list[int]) -> Iterator[tuple[list[int], float]]:
        if "split_feature" not in node:
            yield path + [0] * (_DEPTH - len(path)), node["leaf_value"]
            return
        splits.append((node["split_feature"], node["threshold"]))
        left = 2 * len(splits) - 1
        yield from leaves_under(node["left_child"], [*path, left])
        yield from leaves_under(node["right_child"], [*path, left + 1])

    paths, values = [], []
    for column, one_hot in zip(wanted.T, np.eye(wanted.shape[1]), strict=True):
        known = ~np.isnan(column)
        data = lightgbm.Dataset(inputs[known], column[known], weight=worth[known])
        booster = lightgbm.train(_SETTINGS | {"seed": seed}, data, _ROUNDS)
        for tree in booster.dump_model()["tree_info"]:
            for path, value in leaves_under(tree["tree_structure"], []):
                paths.append(path)
                values.append(value * one_hot)
    return {
        "trees.features": np.array([feature for feature, _ in splits]),
        "trees.thresholds": np.array([threshold for _, threshold in splits], np.float32),
        "trees.paths": np.array(paths).T.copy(),
        "trees.leaves": np.array(values, np.float32),
    }
