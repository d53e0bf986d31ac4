import polars as pl
import pytest
import torch
from support import tiny_models
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.core.errors import ConfigError
from detoxeval.metamorphic.probes import get_probe, language_warnings

MULTI = {"problem_type": "multi_label_classification"}


def probe_of(tmp_path, labels, settings, **choice):
    folder = tiny_models.classifier(
        tmp_path / "model", "bert", id2label=dict(enumerate(labels)), **settings
    )
    keys = {"metamorphic": {"models": {"toxicity": {"name": str(folder), **choice}}}}
    session = Session(load_settings(None, keys | {"cache": str(tmp_path / "cache")}))
    chosen = session.config.metamorphic.models
    return session, get_probe("toxicity", chosen, session.config, "pan2025", session.resolver)


@pytest.mark.parametrize(
    ("labels", "settings", "choice", "expected"),
    [
        (["insult", "toxic", "threat"], MULTI, {}, lambda logits: logits.sigmoid()[1]),
        (["insult", "toxic", "threat"], MULTI, {"label": "Threat"}, lambda z: z.sigmoid()[2]),
        (["a", "b", "c"], {}, {"neutral_label": 1}, lambda logits: 1 - logits.softmax(0)[1]),
        (["toxic", "neutral"], {}, {}, lambda logits: logits.softmax(0)[0]),
        (["toxic", "vile"], {}, {"multi_label": True}, lambda logits: logits.sigmoid()[0]),
        (["score"], {}, {"label": 0}, lambda logits: logits.sigmoid()[0]),
    ],
)
def test_toxicity_is_the_chosen_labels_chance(tmp_path, labels, settings, choice, expected):
    session, probe = probe_of(tmp_path, labels, settings, **choice)
    rows = pl.DataFrame(
        {"source": ["so very wrong"], "output": "so  very wrong", "reference": None}
    )
    probed = session.probed({"toxicity": probe}, rows)
    source, output = probed.select("toxicity_source", "toxicity_output").row(0)
    ids = AutoTokenizer.from_pretrained(tmp_path / "model")("so very wrong", return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForSequenceClassification.from_pretrained(tmp_path / "model")(
            **ids
        ).logits
    assert source == output == pytest.approx(expected(logits[0]).item(), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "choice", "message"),
    [
        (MULTI, {}, "needs `label`: one of rude, vile"),
        (MULTI, {"neutral_label": 0}, "needs `label`"),
        ({}, {"neutral_label": 0}, "takes label 0 .* for a polite text"),
        ({}, {"label": "rud"}, "Did you mean 'rude'"),
        ({}, {"label": 2}, "only 0 to 1"),
    ],
)
def test_a_label_that_cannot_be_told_is_an_error(tmp_path, settings, choice, message):
    with pytest.raises(ConfigError, match=message):
        probe_of(tmp_path, ["rude", "vile"], settings, **choice)


def test_an_english_vocabulary_draws_a_warning_in_other_languages(tmp_path):
    _, probe = probe_of(tmp_path, ["ok", "toxic"], {"vocab_size": 30_522})
    assert not language_warnings([probe], ["en"])
    assert "is applied to de" in language_warnings([probe], ["en", "de"])[0].message
