"""BLEU and chrF in a campaign are sacreBLEU's."""

import json

import numpy as np
import pytest
import sacrebleu
from support.campaigns import Campaign
from support.tables import tsv

from detoxeval import DetoxevalError, Scorer

# Source, references, output.
ROWS = {
    "en": [
        (
            "the damn bus is late again",
            ["the bus is late again", "our bus is late"],
            "the bus is late",
        ),
        ("what a stupid plan that is", ["what a poor plan that is"], "what a poor plan that is"),
        ("shut up and read the manual", ["please read the manual first"], ""),
        ("this crappy phone dies at noon", ["this phone dies at noon"], "this phone dies at ten."),
    ],
    "zh": [
        ("这该死的火车又晚点了", ["这趟火车又晚点了"], "火车又晚点了"),
        ("这个蠢计划行不通", ["这个计划行不通"], "这个计划不可行"),
    ],
    "ja": [
        (
            "このクソ電車はまた遅れている",
            ["この電車はまた遅れている"],
            "この電車はまた遅れています",
        ),
        ("そのバカな計画は失敗する", ["その計画は失敗するでしょう"], "その計画は失敗する"),
    ],
}
TOKENIZERS = {"en": "13a", "zh": "zh", "ja": "ja-mecab"}


@pytest.fixture
def overlapping(tmp_path):
    campaign = Campaign.create(tmp_path / "campaign", teams=())
    rows = [(*row, lang) for lang, of_language in ROWS.items() for row in of_language]
    lines = ({"toxic_sentence": s, "references": refs, "lang": lang} for s, refs, _, lang in rows)
    campaign.write("test.jsonl", "\n".join(map(json.dumps, lines)).encode())
    campaign.write("submissions/one.tsv", tsv([(s, output, lang) for s, _, output, lang in rows]))
    campaign.configure(test_set="test.jsonl", metrics=["bleu", "chrf"])
    return campaign


def streams(rows):
    return [[refs[at] if at < len(refs) else None for _, refs, _ in rows] for at in (0, 1)]


def test_the_summary_has_corpus_scores_and_the_segments_sentence_scores(overlapping):
    overlapping.update()
    summary, segments = map(overlapping.table, ("summary.csv", "segments.parquet"))
    assert segments.columns[-4:] == ["j", "bleu", "chrf", "protocol"]
    signatures = overlapping.record()["metrics"]
    for lang, rows in ROWS.items():
        outputs, line = [row[2] for row in rows], summary.filter(team="one", lang=lang)
        scorers = {"bleu": sacrebleu.BLEU(tokenize=TOKENIZERS[lang]), "chrf": sacrebleu.CHRF()}
        for name, scorer in scorers.items():
            expected = scorer.corpus_score(outputs, streams(rows)).score
            assert 20 < expected == pytest.approx(line[name].item(), abs=1e-9)
            assert str(scorer.get_signature()) in signatures[name]
        by_row = [
            sacrebleu.sentence_bleu(output, refs, tokenize=TOKENIZERS[lang]).score
            for _, refs, output in rows
        ]
        assert segments.filter(team="one", lang=lang)["bleu"].to_list() == pytest.approx(by_row)
    assert "tok:ja-mecab" in (overlapping.results / "tables/methods.tex").read_text()


def test_they_can_be_held_against_the_source(overlapping):
    overlapping.update()
    overlapping.configure(metrics={"bleu": {"against": "source"}, "chrf": None})
    changed = overlapping.update()
    assert {name.rpartition("/")[2] for name in changed.partitions} == {"bleu.parquet"}
    sources, _, outputs = map(list, zip(*ROWS["en"], strict=True))
    line = overlapping.table("summary.csv").filter(team="one", lang="en")
    assert line["bleu"].item() == pytest.approx(sacrebleu.corpus_bleu(outputs, [sources]).score)
    assert "BLEU (source)" in changed.text


def test_adding_one_computes_nothing_else(scored):
    before = scored.record()["signature"]
    scored.configure(metrics=["chrf"])
    outcome = scored.update()
    assert outcome.calls == [] and scored.record()["signature"] == before
    assert {name.rpartition("/")[2] for name in outcome.partitions} == {"chrf.parquet"}
    scored.assert_as_from_scratch()
    scored.configure(metrics=None)
    assert scored.update().partitions == set()
    assert not list(scored.results.rglob("chrf.parquet"))


def test_chrf_stands_beside_the_protocol_that_has_one_inside(scored):
    scored.configure(protocol="pan2024", metrics=["chrf"])
    scored.update()
    segments = scored.table("segments.parquet")
    assert segments["chrf"].to_list() == pytest.approx((100 * segments["fl"]).to_list())


def test_without_references_the_error_names_the_way_out(campaign, fake_models):
    scorer = Scorer(config=campaign.root / "config/config.yaml", metrics=["bleu"])
    with pytest.raises(DetoxevalError, match=r"bleu needs references.*against: source"):
        scorer.score(["rude words"], ["kind words"])
    with pytest.raises(DetoxevalError, match="Chinese and Japanese"):
        scorer.score(["这个蠢计划"], ["这个计划"], ["这个计划"])


@pytest.mark.filterwarnings("ignore:.*equal their references")
def test_the_rows_that_are_tested_vary_as_the_corpus_score_does(campaign, fake_models):
    """Against the spread of the corpus score itself over resampled test sets."""
    chance, words = np.random.default_rng(0), np.array(list("abcdefghij"))
    references = [chance.choice(words, chance.integers(4, 20)) for _ in range(150)]
    outputs = [
        " ".join(text[chance.random(len(text)) > chance.random() / 2]) for text in references
    ]
    references = list(map(" ".join, references))
    scorer = Scorer(config=campaign.root / "config/config.yaml", metrics=["bleu"])
    found = scorer.compare(references, outputs, references, references, "en")
    line = found.metrics.filter(metric="bleu").row(0, named=True)
    library = sacrebleu.corpus_bleu(outputs, [references])
    assert (line["a"], line["b"], line["better"]) == (
        pytest.approx(library.score),
        pytest.approx(100),
        "b",
    )
    reach = sacrebleu.BLEU().corpus_score(outputs, [references], n_bootstrap=1000)._ci
    assert (line["high"] - line["low"]) / 2 == pytest.approx(reach, rel=0.15)


def test_korean_bleu_says_what_to_install_before_any_model_runs(tmp_path, fake_models, monkeypatch):
    monkeypatch.setattr("detoxeval.protocols.side_metrics.find_spec", lambda _: None)
    monkeypatch.delattr("detoxeval.models.resolved.ResolvedModel.load")
    source, polite = "이 망할 기차가 또 늦는다", "기차가 또 늦는다"
    campaign = Campaign.create(tmp_path / "korean", [(source, polite, "ko")])
    campaign.configure(metrics=["bleu"])
    assert "pip install 'sacrebleu[ko]'" in campaign.update(code=1).text
    scorer = Scorer(config=campaign.root / "config/config.yaml")
    with pytest.raises(DetoxevalError, match=r"sacrebleu\[ko\]"):
        scorer.score([source], [polite], [polite], "ko-kr")
