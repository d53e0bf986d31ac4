"""The models of the side metrics and of the earlier protocols, against the plain libraries."""

import re
from pathlib import Path

import pytest
import torch
import transformers
from support import tiny_models
from support.campaigns import Campaign
from support.tables import make_rows
from tokenizers import processors
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

from detoxeval import DetoxevalError, Scorer
from detoxeval.protocols.registry import PROTOCOLS

pytestmark = pytest.mark.filterwarnings("ignore:.*was not trained on")

SOURCES = ["you are so very wrong", "a rude remark", "stop that now", "what a mess", "go away"]
OUTPUTS = [" you are wrong\n", "a remark", "please do stop that right now", "what a mess", ""]
REFERENCES = ["you are mistaken", "a kind remark", "stop now", "what a state", "please leave"]
ANSWERED = list(zip(SOURCES, map(str.strip, OUTPUTS), strict=True))[:-1]
NLI_LABELS = {0: "contradiction", 1: "neutral", 2: "ENTAILMENT"}


def with_pairs(folder):
    """A tokenizer that marks the second text of a pair, as BERT's does."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.backend_tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", 2), ("[CLS]", 0)
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer,
        model_max_length=512,
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
        bos_token="[CLS]",
        **tiny_models.SPECIAL,
    ).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    made = {
        "toxicity": tiny_models.classifier(
            root / "toxicity", "bert", id2label={0: "neutral", 1: "toxic"}
        ),
        "fluency": tiny_models.classifier(
            root / "fluency", "roberta", id2label={0: "corrupted", 1: "fluent"}
        ),
        "bleurt": tiny_models.classifier(root / "bleurt", "bert", num_labels=1),
        "nli": tiny_models.classifier(root / "nli", "bert", id2label=NLI_LABELS),
        "encoder": tiny_models.save_network(
            root / "encoder", AutoModel, "bert", num_hidden_layers=3
        ),
        "gpt": tiny_models.save_network(root / "gpt", AutoModelForCausalLM, "gpt2"),
    }
    return {name: str(with_pairs(folder)) for name, folder in made.items()}


def plainly(architecture, folder, *texts):
    with torch.no_grad():
        tokens = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt")
        return architecture.from_pretrained(folder).eval()(**tokens)


def chances(folder, *texts):
    return plainly(AutoModelForSequenceClassification, folder, *texts).logits[0].softmax(0).tolist()


def scorer(folders, protocol="paradetox2024", similarity="bleurt", metrics=None, **models):
    roles = {"toxicity": "toxicity", "similarity": similarity, "fluency": "fluency"}
    models |= {role: {"name": folders[name]} for role, name in roles.items()}
    return Scorer(protocol, cache=False, models=models, metrics=metrics)


def assert_scores(scored, expected):
    rows = [*([sta, sim, fl, sta * sim * fl] for sta, sim, fl in expected), [0, 0, 0, 0]]
    assert scored.select("sta", "sim", "fl", "j").rows() == [
        pytest.approx(r, abs=1e-5) for r in rows
    ]
    assert all(scored[name].n_unique() > 2 for name in ("sta", "sim", "fl"))


def test_russe2022_is_its_formulas(folders):
    expected = []
    for source, output in ANSWERED:
        pooled = (plainly(AutoModel, folders["encoder"], t).pooler_output for t in (source, output))
        loss = chances(folders["fluency"], output)[1] - chances(folders["fluency"], source)[1]
        expected.append(
            (
                0.1 + 0.9 * chances(folders["toxicity"], output)[0],
                min(1, max(0, 1.5 * torch.cosine_similarity(*pooled).item() - 0.5)),
                max(0, 1 + 1.15 * min(0, loss)),
            )
        )
    assert_scores(scorer(folders, "russe2022", "encoder").score(SOURCES, OUTPUTS), expected)


def test_paradetox2024_is_its_formulas(folders):
    expected = [
        (
            chances(folders["toxicity"], output)[0],
            plainly(AutoModelForSequenceClassification, folders["bleurt"], source, output)
            .logits.sigmoid()
            .item(),
            chances(folders["fluency"], output)[1],
        )
        for source, output in ANSWERED
    ]
    assert_scores(scorer(folders).score(SOURCES, OUTPUTS), expected)
    with pytest.raises(DetoxevalError, match="has 3 labels"):
        scorer(folders, similarity="nli").score(SOURCES, OUTPUTS)


def test_the_manuals_recipe_of_2022_runs(folders, monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs/protocols.md").read_text()
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], recipe)
    monkeypatch.setitem(PROTOCOLS.built_in, "paradetox2022", recipe["PROTOCOL"])
    models = {role: {"name": folders[role]} for role in ("toxicity", "fluency")}
    models["similarity"] = {"name": str(tiny_models.embedder(tmp_path / "embedder", "mean"))}
    scored = Scorer("paradetox2022", cache=False, models=models).score(SOURCES, OUTPUTS)
    for role, metric, label in (("toxicity", "sta", 0), ("fluency", "fl", 1)):
        likeliest = [float(chances(folders[role], output)[label] > 0.5) for _, output in ANSWERED]
        assert scored[metric].to_list() == [*likeliest, 0]
    assert scored["sim"][3] == pytest.approx(1)


def test_entailment_is_the_product_of_both_directions(folders):
    expected = [
        chances(folders["nli"], source, output)[2] * chances(folders["nli"], output, source)[2]
        for source, output in ANSWERED
    ]
    chosen = scorer(folders, metrics=["entailment"], entailment={"name": folders["nli"]})
    scored = chosen.score(SOURCES, OUTPUTS)["entailment"]
    assert scored.to_list() == pytest.approx([*expected, 0], abs=1e-6)


def test_perplexity_is_transformers_loss(folders):
    network, expected = AutoModelForCausalLM.from_pretrained(folders["gpt"]).eval(), []
    for _, output in ANSWERED:
        ids = torch.tensor(
            [transformers.AutoTokenizer.from_pretrained(folders["gpt"]).encode(output)[:-1]]
        )
        expected.append(network(ids, labels=ids).loss.exp().item())
    chosen = scorer(folders, metrics=["perplexity"], perplexity={"name": folders["gpt"]})
    scored = chosen.score(SOURCES, OUTPUTS)["perplexity"]
    assert scored.to_list() == pytest.approx([*expected, 10_000], rel=1e-4)
    assert chosen.reward(source="prompts", metric="perplexity")(SOURCES, OUTPUTS) == pytest.approx(
        list(-scored)
    )


@pytest.mark.parametrize("against", ["references", "source"])
def test_bertscore_is_the_packages(folders, against):
    import bert_score

    references = [[text, "some other words"] for text in REFERENCES]
    others = references[:-1] if against == "references" else SOURCES[:-1]
    *_, expected = bert_score.score(OUTPUTS[:-1], others, folders["encoder"], 2, batch_size=1)
    choice = {"name": folders["encoder"], "layer": 2}
    chosen = scorer(folders, metrics={"bertscore": {"against": against}}, bertscore=choice)
    scored = chosen.score(SOURCES, OUTPUTS, references)["bertscore"]
    assert scored.to_list() == pytest.approx([*expected.tolist(), 0], abs=1e-5)


@pytest.mark.parametrize(
    ("metric", "folder", "message"),
    [
        ("entailment", "toxicity", "one must be 'entailment'"),
        ("bertscore", "encoder", "it has 3 layers, and layer 9"),
        ("perplexity", "encoder", "lacks the weights"),
    ],
)
def test_a_model_of_another_kind_is_refused(folders, metric, folder, message):
    chosen = scorer(folders, metrics=[metric], **{metric: {"name": folders[folder]}})
    with pytest.raises(DetoxevalError, match=message):
        chosen.score(SOURCES, OUTPUTS, REFERENCES)


def test_a_masked_model_has_no_perplexity(folders, tmp_path):
    masked = tiny_models.save_network(tmp_path, transformers.AutoModelForMaskedLM, "bert")
    with pytest.raises(DetoxevalError, match="it reads ahead"):
        scorer(folders, metrics=["perplexity"], perplexity={"name": str(masked)}).score(
            ["a"], ["b"]
        )


def test_a_campaign_runs_only_the_new_model_and_warns_of_an_english_one(tmp_path):
    campaign = Campaign.create(tmp_path / "campaign", make_rows(("en", "de")))
    campaign.update()
    english = tiny_models.save_network(
        tmp_path / "gpt", AutoModelForCausalLM, "gpt2", vocab_size=50_257
    )
    models = campaign.config["models"] | {"perplexity": {"name": str(with_pairs(english))}}
    campaign.configure(metrics=["perplexity"], models=models)
    outcome = campaign.update()
    assert outcome.calls == [] and "Perplexity ↓" in outcome.text
    assert {name.rpartition("/")[2] for name in outcome.partitions} == {"perplexity.parquet"}
    (finding,) = campaign.table("findings.csv").filter(code="english_only_model")["message"]
    assert "is applied to de" in finding
    assert campaign.record()["models"]["perplexity"]["computed"] > 0
    (campaign.results / "scores/alpha/en/perplexity.parquet").unlink()
    assert "0 not in the cache" in campaign.update().text
