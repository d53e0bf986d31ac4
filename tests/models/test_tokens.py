"""Token ids equal those of transformers 4.35, and what format 1 cached is corrected."""

import json
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
import sentencepiece
from support import tiny_models
from support.campaigns import Campaign
from support.optional import unavailable
from support.tables import answers, make_rows

from detoxeval.config.schema import Limits, Reading
from detoxeval.ingest.headers import SUBMISSION
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.uploads import read_upload
from detoxeval.models import hub, resolved
from detoxeval.models.encoders import classifier
from detoxeval.models.kinds import load_model
from detoxeval.models.loading import load_official_tokenizer, load_tokenizer

pytestmark = pytest.mark.xdist_group("tokens")

OFFICIAL_PYTHON = Path(__file__).parents[2] / ".venv/official-tokenizers/bin/python"
ENCODE = """
import json, sys, transformers
assert transformers.__version__.startswith("4.35.")
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
encoded = tokenizer(json.load(sys.stdin), truncation=True, max_length=512)
print(json.dumps(encoded["input_ids"]))
for folder in sys.argv[2:]:
    tokenizer.save_pretrained(folder)
"""
EDGES = ["", " ", "  ", "\t", "\n", "\xa0", "\ufffd", "\u200b", "\u200d", "\u200f", "\ufeff"]
EDGES += ["<mask>", " <mask> ", "</s>", "[SEP]", " [MASK] ", "[PAD]", "[UNK]"]
AWKWARD = [
    f"{first}ﬁne{second}day{third}" for first in EDGES for second in EDGES for third in EDGES
]


def official_ids(folder, texts, *save_to):
    if not OFFICIAL_PYTHON.exists():
        unavailable("transformers 4.35 is not installed. `make test-all` does that.")
    command = [OFFICIAL_PYTHON, "-I", "-c", ENCODE, folder, *save_to]
    done = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def differing(tokenizer, texts, expected):
    ours = tokenizer(texts, truncation=True, max_length=512)["input_ids"]
    return [text for text, one, other in zip(texts, ours, expected, strict=True) if one != other]


def assert_official(folder, texts, *save_to):
    """Also says whether transformers 5 would have read the texts otherwise."""
    expected = official_ids(folder, texts, *save_to)
    assert differing(load_official_tokenizer(folder), texts, expected)[:3] == []
    return differing(load_tokenizer(folder), AWKWARD, expected[: len(AWKWARD)])


def save_sentencepiece(path, texts, size):
    """With the special pieces, the normalisation and the byte pieces of mDeBERTa's."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=file,
            **{"vocab_size": size, "hard_vocab_limit": False, "minloglevel": 2},
            **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "byte_fallback": True},
            **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]"},
            unk_piece="[UNK]",
        )
    return path.parent


@pytest.fixture(scope="module")
def real_texts(shared):
    """Every source, reference and output of 2024 and 2025, after the awkward ones."""
    data, texts = shared / "data", set()
    for path in (*data.glob("clef2024/submissions/*"), *data.glob("pan2025/*/*.zip")):
        records = Reader(SUBMISSION, Reading()).read(read_upload(path, Limits()))
        texts |= {text for record in records for text in (record.source, record.texts[0])}
    for path in (*data.glob("clef2024/test*.tsv"), *data.glob("pan2025/[dt]e*.tsv")):
        table = pl.read_csv(path, separator="\t", infer_schema=False)
        texts |= {text for column in table.select(pl.col("^.*_sentence$")) for text in column}
    assert len(texts) > 135_000
    return [*AWKWARD, *sorted(texts - {None})]


@pytest.fixture(scope="module")
def xlm_r():
    name = "FacebookAI/xlm-roberta-base"
    return hub.fetch(name, hub.resolve(name, None))


@pytest.mark.hub
def test_xlm_r_on_every_real_text(xlm_r, real_texts):
    assert_official(xlm_r, real_texts)


@pytest.mark.hub
def test_xlm_r_from_its_sentencepiece_model_and_as_a_fine_tuned_model_saves_it(xlm_r, tmp_path):
    for name in ("config.json", "sentencepiece.bpe.model"):
        shutil.copy(xlm_r / name, tmp_path)
    assert assert_official(tmp_path, AWKWARD, tmp_path / "saved")
    assert assert_official(tmp_path / "saved", AWKWARD)


@pytest.mark.slow
def test_a_model_converted_as_mdebertas_is_on_a_tenth_of_the_real_texts(real_texts, tmp_path):
    save_sentencepiece(tmp_path / "spm.model", real_texts[::40], 6_000)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "deberta-v2"}))
    settings = {"do_lower_case": False, "vocab_type": "spm"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert assert_official(tmp_path, [*AWKWARD, *real_texts[len(AWKWARD) :: 10]])


@pytest.mark.slow
def test_the_fluency_model_reads_with_the_official_tokenizer(shared):
    folder = shared / "golden/xcomet_standin"
    model = load_model("xcomet-lite", {"weights": folder}, "cpu")
    texts = [text for text in AWKWARD if "[PAD]" not in text]
    tokens = model.tokenize([(text, "source", None) for text in texts])
    assert [output.tolist() for output, _ in tokens] == official_ids(folder, texts)


def test_an_upgrade_computes_only_the_texts_whose_ids_change(tmp_path, monkeypatch):
    rows = make_rows()
    campaign = Campaign.create(tmp_path / "campaign", rows, teams=["alpha"])
    folder = tiny_models.classifier(campaign.root / "models/toxicity", vocab_size=400)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    texts = [text for row in (*rows, *answers(rows, "alpha")) for text in row[:2]]
    save_sentencepiece(folder / "sentencepiece.bpe.model", texts, 330)
    campaign.configure(protocol="pan2024")
    campaign.submit("alpha", [(rows[0][0], "so calm ", "en"), *answers(rows[1:], "alpha")])
    with monkeypatch.context() as released:
        released.setattr(classifier, "load_official_tokenizer", load_tokenizer)
        released.setitem(vars(resolved.KINDS["classifier"]), "was_misread", None)
        campaign.update()
    before = campaign.table("segments.parquet")
    with monkeypatch.context() as broken:
        broken.setattr(classifier, "load_official_tokenizer", None)
        campaign.update(code=1)
    assert "Removed" not in campaign.call("cache", "prune", "--unused")

    campaign.update()
    assert campaign.record()["models"]["toxicity"]["computed"] == 1
    after = campaign.table("segments.parquet")
    assert after.filter(after["sta"] != before["sta"])["output"].to_list() == ["so calm "]
    assert campaign.call("cache", "prune", "--unused").count("Removed") == 1
    assert not campaign.update().rewritten
