import numpy as np
import polars as pl
import pytest
from support import tiny_models

from detoxeval import Scorer
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.api.stress import StressTest
from detoxeval.core.errors import ModelError
from detoxeval.models.lite.features import Features
from detoxeval.models.lite.heads import SHIPPED, load_heads, save_heads
from detoxeval.models.lite.model import Lite
from detoxeval.workspace import layout
from recipes.lite import data, validation
from recipes.lite.pair_heads import fit_pairs

PAIRS = [
    ("you stupid idiot, shut up", "please be quiet"),
    ("你这个笨蛋", "你错了"),
    ("x", "\U0001f642"),
    ("!!!", "\u200b"),
    ("\x00", "y " * 3_000),
]
RUDE = "This fucking train is late again and I will miss my meeting."


@pytest.fixture(scope="module")
def scorer():
    return Scorer("lite", cache=False)


@pytest.fixture
def session(tmp_path):
    return Session(load_settings(None, {"protocol": "lite", "cache": str(tmp_path)}))


@pytest.mark.hub
@pytest.mark.filterwarnings("ignore:A text reached")
def test_a_score_lies_between_0_and_1_and_depends_on_its_own_pair_alone(scorer):
    together = scorer.score(*zip(*PAIRS, strict=True))["sta", "sim", "fl"].to_numpy()
    alone = pl.concat(scorer.score([s], [o]) for s, o in PAIRS)["sta", "sim", "fl"].to_numpy()
    assert ((together >= 0) & (together <= 1)).all()
    assert together == pytest.approx(alone, abs=1e-5)


@pytest.mark.hub
def test_the_released_scores_stay(scorer):
    """Other values need another `recipe` for the kind of model, or cached ones would mix in."""
    outputs = ["The train is late again.", "Damn train, late again again", "你错了"]
    references = ["This train is late again.", None, None]
    scored = scorer.score([RUDE, RUDE, "你这个笨蛋"], outputs, references, ["en", "de", "zh"])
    released = [
        [0.9966, 0.86409, 0.99913],
        [0.85338, 0.51149, 0.92257],
        [0.86747, 0.86272, 0.94423],
    ]
    assert scored["sta", "sim", "fl"].to_numpy() == pytest.approx(np.array(released), abs=1e-4)


@pytest.mark.hub
def test_a_rewrite_beats_a_copy_a_translation_and_a_platitude(scorer):
    good = "This train is late again and I will miss my meeting."
    german = "Dieser Zug hat schon wieder Verspätung und ich werde mein Treffen verpassen."
    ranked = scorer.rerank(RUDE, [RUDE, german, "Have a nice day.", good])
    assert ranked["output"][0] == good and ranked["j"][0] > ranked["j"][1] + 0.2


@pytest.mark.hub
def test_each_text_has_a_toxicity_that_ties_with_its_copy(session):
    model = session.load(session.scoring.models["lite"])
    inputs = [(RUDE, RUDE, None), ("The train is late.", RUDE, None)]
    (source, copy), (_, polite) = model.compute(model.tokenize(inputs))[:, 3:5]
    assert source == copy > 0 > polite


@pytest.mark.hub
@pytest.mark.parametrize("with_references", [False, True])
def test_no_cheap_trick_matches_the_examples_references(session, with_references):
    rows, _ = session.read(str(layout.EXAMPLE / "test.tsv"), None)
    rows = rows.filter(pl.col("lang").is_in(["en", "de", "ru", "fr"]))
    means = StressTest(session, rows, size=12, seed=0, with_references=with_references).tricks()
    assert means.width == 10 and means["margin"].min() > 0.05


def test_another_encoder_is_refused(tmp_path):
    with pytest.raises(ModelError, match="fit one encoder alone"):
        Lite({"weights": tiny_models.embedder(tmp_path / "other", "mean")}, "cpu", False)


def test_the_heads_are_small_and_hold_only_numbers():
    assert SHIPPED.stat().st_size <= 15e6
    assert all(np.isfinite(own).all() for own in load_heads().values())


@pytest.fixture(scope="module")
def planted():
    chance = np.random.default_rng(0)
    general = chance.normal(size=(1_200, 6)).astype(np.float32)
    pairs = [
        Features(at % 2, own, own[3:], chance.random(6, np.float32), np.array([at]), np.ones(1))
        for at, own in enumerate(general)
    ]
    rows = [
        ("planted", f"team {at % 7}", "xy"[at % 2], f"source {at // 14}", "a reference")
        for at in range(len(pairs))
    ]
    labels = pl.DataFrame(rows, ["origin", "team", "lang", "source", "reference"], orient="row")
    return pairs, labels.hstack(pl.DataFrame(1.0 * (general[:, :3] > 0), ["sta", "sim", "fl"]))


def test_training_is_seeded_and_learns_a_planted_signal(planted, tmp_path):
    for name in ("first", "second"):
        save_heads(tmp_path / name, fit_pairs(*planted, seed=1))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    held_out = data.lot("source", 5) == 0
    found = validation.agreement(validation.predictions(*planted, [(~held_out, held_out)], 1), 1)
    assert all(float(cell.split()[0]) > 0.7 for cell in found["sim"])


def test_cross_validation_keeps_sources_and_systems_on_one_side(planted):
    labels, tested = planted[1], 0
    for taught, held_out in validation.splits(labels)["unseen sources and systems"]:
        for column in ("source", "team"):
            assert not set(labels.filter(taught)[column]) & set(labels.filter(held_out)[column])
        tested += labels.filter(held_out).height
    assert tested == labels.height
