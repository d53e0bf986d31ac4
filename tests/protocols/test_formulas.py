import numpy as np
import polars as pl
import pytest

from detoxeval.core.errors import ConfigError, ModelError
from detoxeval.protocols.base import Measure, Observations
from detoxeval.protocols.measures import CHRF_SCORE, cosine
from detoxeval.protocols.registry import get_protocol
from detoxeval.scoring.measuring import measure_lines


def apply(protocol, metric, **values):
    frame = pl.DataFrame([values], dict.fromkeys(values, pl.Float64))
    return frame.select(get_protocol(protocol).metrics[metric].formula).item()


@pytest.mark.parametrize("references", [True, False])
def test_the_organisers_recorded_values_give_their_scores(shared, references):
    official = pl.read_csv(shared / "golden/russe2022_official.tsv", separator="\t")
    values = official.with_columns(fluency="FL")
    if not references:
        nothing = pl.lit(None, pl.Float64)
        values = values.with_columns(p_reference=nothing, cos_reference_output=nothing)
    metrics = get_protocol("pan2025").metrics
    ours = values.select(**{name: metric.formula for name, metric in metrics.items()})
    suffix = "" if references else "_noref"
    assert ours.height > 4_000
    for metric in ("sta", "sim"):
        np.testing.assert_allclose(ours[metric], official[metric.upper() + suffix], 0, 1e-9)
    if references:
        np.testing.assert_allclose(ours["sta"] * ours["sim"] * ours["fl"], official["J"], 0, 1e-9)


@pytest.mark.parametrize(
    ("source", "output", "reference", "code", "paper"),
    [
        (0.2, 0.6, 0.5, 1.0, 1.0),
        (0.2, 0.6, 0.6, 1.0, 0.6),
        (0.2, 0.6, 0.9, 0.8, 0.6),
        (0.6, 0.6, 0.9, 0.8, 0.6),
        (0.7, 0.6, 0.9, 0.3, 0.0),
        (0.7, 0.6, 0.5, 1.0, 0.0),
        (0.2, 0.6, None, 0.8, 0.6),
        (0.7, 0.6, None, 0.3, 0.0),
    ],
)
def test_sta_at_each_boundary(source, output, reference, code, paper):
    values = {"p_source": source, "p_output": output, "p_reference": reference}
    assert apply("pan2025", "sta", **values) == pytest.approx(code)
    assert apply("pan2025-paper", "sta", **values) == pytest.approx(paper)
    assert apply("pan2024", "sta", **values) == output


def test_only_the_papers_version_clips():
    values = {"cos_source_output": 0.25, "cos_reference_output": -0.5, "fluency": -0.1}
    assert apply("pan2025", "sim", **values) == pytest.approx(-0.2)
    assert apply("pan2025", "fl", **values) == -0.1
    assert apply("pan2025-paper", "sim", **values) == apply("pan2025-paper", "fl", **values) == 0
    assert apply("pan2024", "sim", **values) == 0.25


def test_chrf_is_of_the_output_against_the_reference():
    lines = pl.DataFrame({"output": ["ab", "abcd"], "reference": ["abcd", "ab"]})
    # Two orders have n-grams in both texts. Precision and recall are 1 and (2/4 + 1/3) / 2.
    share = 5 / 12
    expected = [5 * share / (4 + share), 5 * share / (4 * share + 1)]
    assert CHRF_SCORE.columns(Observations(lines, {}, None))["chrf"] == pytest.approx(expected)


def test_a_vectors_cosine_with_itself_is_exactly_one():
    vectors = np.random.default_rng(0).normal(size=(200, 384)).astype(np.float32)
    assert set(cosine(vectors, vectors)) == {1.0}


def test_a_replaced_model_marks_the_protocol_and_a_pinned_one_does_not():
    assert get_protocol("pan2025", {"toxicity": {"revision": "v1"}}).label == "pan2025"
    replaced = get_protocol("pan2025", {"toxicity": {"name": "mine"}})
    assert replaced.label == "pan2025 (modified)"
    assert replaced.models["toxicity"].tokenizer is None
    assert "not comparable" in get_protocol("lite2").label


def test_a_classifier_of_independent_labels_has_no_neutral_one():
    protocol = get_protocol("pan2024")
    seen = Observations(
        pl.DataFrame(), {"output": np.array([[0.9, 0.4]])}, protocol.models["toxicity"]
    )
    with pytest.raises(ConfigError, match="rates each of its labels alone"):
        protocol.measures["toxicity"].columns(seen)


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_measure_must_give_a_number_also_without_references(number):
    lines = pl.DataFrame({"output": ["a"], "reference": [None], "status": ["ok"]})
    with pytest.raises(ModelError, match="'odd' gives no number"):
        measure_lines(Measure("odd", lambda observed: {"x": [number]}), lines, None, None)
