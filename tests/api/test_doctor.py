import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import polars as pl
import pytest
from support.fakes.fake_models import FakeModel
from support.tables import answers, make_rows

from detoxeval.core.errors import ModelError


@pytest.fixture
def recorded(invoke, scored):
    """The organisers' file, had they run the fake models."""

    def values(role, kind, *columns):
        model = FakeModel(kind, {"weights": scored.root / "models" / role}, "cpu")
        return model.compute(model.tokenize(list(zip(*columns, strict=True))))

    sources, references, _ = zip(*make_rows(), strict=True)
    outputs = [row[1] for row in answers(make_rows(), "alpha")]
    texts = (sources, outputs, references)
    s, o, r = (
        own / np.linalg.norm(own, axis=1)[:, None]
        for own in (values("similarity", "embedder", own) for own in texts)
    )
    neutral = (values("toxicity", "classifier", own)[:, 0] for own in texts)
    return pl.DataFrame(
        dict(zip(("original", "method_output", "neutral_sentence_reference"), texts, strict=True))
        | dict(zip(("CLS_NEW_INPUT", "CLS_NEW_GEN", "CLS_NEW_REF"), neutral, strict=True))
        | {"SIM-INPUT-GEN": (s * o).sum(1), "SIM-GEN-REF": (o * r).sum(1)}
        | {"XCOMET-LITE": values("fluency", "xcomet-lite", outputs, sources, references)[:, 0]}
    )


def test_verify_names_the_model_that_differs(invoke, recorded):
    recorded.with_columns(pl.col("SIM-GEN-REF") + 0.02).write_csv("recorded.csv")
    text = invoke("doctor", "--verify", "recorded.csv", code=1).output
    assert "similarity  largest difference 2.0e-02" in text and "Beyond 0.001: similarity." in text
    recorded.drop("CLS_NEW_GEN").write_csv("recorded.csv")
    assert (
        "lacks the columns CLS_NEW_GEN"
        in invoke("doctor", "--verify", "recorded.csv", code=2).output
    )


def test_verify_checks_the_models_that_it_can_get(invoke, recorded, scored, monkeypatch):
    def refuse(name, _):
        raise ModelError(f"Cannot fetch {name}")

    monkeypatch.setattr("detoxeval.models.hub.resolve", refuse)
    scored.configure(models={"similarity": {"name": "models/similarity"}})
    recorded.write_csv("recorded.csv")
    text = invoke("doctor", "--verify", "recorded.csv", code=2).output
    assert "fluency     NOT checked. Cannot fetch myyycroft/XCOMET-lite" in text
    assert "Within 0.001: similarity. Out of reach: toxicity, fluency." in text
    recorded.with_columns(pl.col("SIM-GEN-REF") + 0.02).write_csv("recorded.csv")
    assert "Beyond" in invoke("doctor", "--verify", "recorded.csv", code=1).output


def test_verify_downloads_the_record(invoke, recorded, tmp_path, monkeypatch):
    recorded.write_csv("recorded.csv")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("detoxeval.api.verification.RECORDED", f"{address}/recorded.csv")
        try:
            assert "All are within" in invoke("doctor", "--verify").output
            assert (
                "Cannot download" in invoke("doctor", "--verify", f"{address}/none", code=2).output
            )
        finally:
            server.shutdown()


def test_doctor_says_what_is_within_reach(invoke, monkeypatch):
    def refuse(*_):
        raise ModelError("403 Forbidden")

    monkeypatch.setattr("detoxeval.models.hub.resolve", refuse)
    monkeypatch.setenv("PATH", "")
    text = invoke("doctor").output
    assert "models/toxicity: a local folder" in text and "2mil7: NOT reachable (403" in text
    assert "not found (sbatch)" in text and "snakemake" in text
