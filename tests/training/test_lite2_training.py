"""The parts of the command that rebuilds lite2. The sentences are model-written."""

from random import Random

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file
from support import tiny_models

from detoxeval.models.kinds import load_model
from detoxeval.models.lite2.network import joined
from detoxeval.workspace import layout
from recipes.lite2 import public, stages, training, written
from recipes.lite2.examples import Example, Text


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_models.lite2_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(training, "BATCH", 4)
    monkeypatch.setattr(training, "_SAVED_EVERY", 2)


def examples(size):
    """An output with an x is toxic."""
    chance = Random(0)
    for at in range(size):
        words = [*chance.sample("abcdefgh", 2), "x" if at % 2 else "y"]
        toxicity, spans = at % 2, ((4, 5),) if at % 2 else ()
        yield Example("en", Text("a x"), Text(" ".join(words), toxicity, spans), 1 - toxicity)


def test_training_learns_a_planted_word_and_the_written_weights_give_its_values(base, tmp_path):
    trainer, trained = training.Trainer(base, tmp_path, 0), tmp_path / "trained.safetensors"
    trainer.train(list(examples(100)), lambda _: 3)
    save_file(trainer.weights(), trained)
    model = load_model("lite2", {"weights": base}, "cpu", trained=trained)
    polite, toxic = model.compute(model.tokenize([("c d y", "a x"), ("c d x", "a x")]))
    assert toxic[0] < 0 < polite[0] and toxic[5:7].tolist() == [4, 5]
    ids = [
        np.array([tiny_models.VOCABULARY.index(each) for each in text]) for text in ("ax", "cdx")
    ]
    (in_training,) = trainer.network([joined(*ids)])
    assert toxic[:3] == pytest.approx(in_training.scores.tolist(), abs=0.02)


def test_an_interrupted_run_ends_with_the_same_weights(base, tmp_path):
    rates = []

    def weights(folder, stop=2, size=16):
        def rate_at(done):
            rates.append(done)
            if done > stop:
                raise InterruptedError
            return 1

        trainer = training.Trainer(base, tmp_path / folder, 0)
        trainer.train(list(examples(size)), rate_at)
        return trainer.weights()

    whole = weights("whole")
    with pytest.raises(InterruptedError):
        weights("resumed", stop=0.75)
    rates.clear()
    torch.testing.assert_close(weights("resumed"), whole, rtol=0, atol=0)
    weights("resumed", size=8)  # Other examples take up no checkpoint.
    assert rates == [0.75, 1, 0.5, 1]


def test_the_marks_of_a_written_group_become_spans(tmp_path):
    lines = ["toxic\tThe ⟦damn⟧ bus\\nis red", "minimal\tThe bus is red", "fact\tThe bus is ⟪blue⟫"]
    (tmp_path / "en.tsv").write_text("\n".join(lines))
    (group,) = written.read_groups(tmp_path)
    sound, faulty = written.pairs(group, Random(0))
    assert sound.source == Text("The damn bus\nis red", 1, ((4, 8),), ())
    assert (faulty.source.changed_spans, faulty.output.changed_spans) == (((16, 19),), ((11, 15),))
    assert faulty.sim < 0.1 < 0.9 < sound.sim


@pytest.mark.slow
def test_nothing_on_which_the_model_is_measured_is_learnt_from(shared):
    data = shared / "data"
    learnt = [*stages.first_stage(data, 0), *stages.second_stage(data, 0)]
    groups = [each for folder in written.TRAINING_FOLDERS for each in written.read_groups(folder)]
    # RUSSE's ratings are of 62 of these 924 sources, as benchmarks/gate.py says.
    of_russe = set(public.rated_rows(data, "russe2022", held_out=False)["source"])
    tested = {
        *public.read_table(data, "jigsaw/human_labels")["original"],
        *set(public.paradetox(data, held_out=True)["source"]) - of_russe,
        *pl.read_csv(layout.EXAMPLE / "test.tsv", separator="\t")["toxic_sentence"],
        *(group.source.text for group in written.read_groups("held_out")),
        *(group.source.text for group in groups if group.is_for_tuning),
    }
    assert len(learnt) > 40_000
    assert tested & {example.source.text for example in learnt} == set()
    pairs = {(example.source.text, example.output.text) for example in learnt}
    rated = public.unseen_ratings(data)
    assert pairs & set(pl.concat(rated.values())["source", "output"].rows()) == set()
    assert {source for source, _ in pairs} & set(rated["russe2022"]["source"]) == set()
