"""A study's paragraph, examples and figure."""

import re
import subprocess

import pytest
from matplotlib.figure import Figure
from support.campaigns import Campaign
from support.synthetic import AUTOMATIC, noisy, segments, standings
from support.tables import answers, make_rows, tsv

from detoxeval.assessments.paper import choose_examples
from detoxeval.core.teams import Run
from detoxeval.report import paragraph
from detoxeval.report.examples import Example, Rewrite, examples_table
from detoxeval.report.figures import draw_methods
from detoxeval.report.latex import PACKAGES, VENUES, compile_tables
from detoxeval.standings.analysis import analyse
from detoxeval.standings.roster import Roster

LABSE = "sentence-transformers/LaBSE"
AWKWARD = [
    *(r"\input{missing} 100% & #1 _^~ $x$", "[1]* }{", "two\n\nlines\x00", "¿Qué? “so” --- !`"),
    *("Ёж и 团队 ቡድን فريق 🚀 \ufffd %}", "W" * 400, "long word " * 90, "汉" * 400, "", None),
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("study") / "campaign", teams=())
    for run in ("ours/1", "ours/2", "ours/3", "copy_it/1"):
        campaign.write(f"out/{run}.tsv", tsv(answers(make_rows(), run)))
    campaign.configure(submissions="out/{method}/{seed}.tsv", rank_runs="mean", metrics=["bleu"])
    campaign.configure(statistics={"baseline": "copy_it"})
    campaign.update()
    return campaign


def of_seeds(scores):
    runs = {team: Run(*team.split("/")) for team in scores}
    return standings(scores, Roster(rank_runs="mean", runs=runs))


def keys(pattern, text):
    return {key for found in re.findall(pattern, text) for key in found.split(",")}


def test_the_paragraph_gives_the_facts_the_signature_and_its_entries(study):
    text = (study.results / "paper/evaluation.tex").read_text()
    assert "12 texts in German, English and Italian, with references" in text
    assert "means over 3 runs" in text and r"Differences from copy\_it" in text
    signature = study.table("tables/csv/methods_AvgP.csv")["signature"][0]
    assert signature.replace("|", "") in re.sub(r"\\[a-z]+|[{}]", "", text)
    entries = keys(r"@\w+\{(.*?),", (study.results / "paper/references.bib").read_text())
    assert entries == keys(r"\\cite\{(.*?)\}", text)
    assert entries == {f"detoxeval:{work}" for work in ("textdetox2025", "bleu", "sacrebleu")}


def test_every_work_that_can_be_cited_has_an_entry():
    phrases = (paragraph._PROTOCOLS, paragraph._MODELS, paragraph._MEASURES)
    text = " ".join(phrase for by_name in phrases for phrase in by_name.values())
    assert keys(r"@\w+\{(.*?),", paragraph.bibliography(text)) == keys(r"\\cite\{(.*?)\}", text)


def test_the_paragraph_claims_only_what_was_done():
    scores = noisy({"a": 0.7, "b": 0.5})
    analysis = analyse(standings(scores, correction="holm"), segments(scores))
    text = paragraph.evaluation(analysis, {"similarity": LABSE}, ["de"])
    assert "with references in German" in text and r"LaBSE~\cite{detoxeval:labse}" in text
    assert "tested by a paired permutation test." in text and "Holm's" in text
    assert "runs" not in text


def test_examples_are_at_the_quartiles_of_all_methods_and_by_median_runs():
    easy, flat = [0.9, 0.1, 0.5, 0.7, 0.3, 0.2, 0.8, 0.4], [0.3] * 8
    scores = {
        f"best/{seed}": {"en": [j + gain for j in easy]} for seed, gain in enumerate((0.1, -0.1, 0))
    }
    # If its runs counted singly, `best` would outweigh `other` here, and make row 0 an easy one.
    scores |= {"other/0": {"en": [-0.6, *flat[1:]]}, "absent/0": {"en": None, "de": flat}}
    examples = choose_examples(of_seeds(scores), segments(scores), "en")
    assert [example.row for example in examples] == [5, 7, 3]
    assert examples[0].source == "rude remark 5"
    assert examples[0].rewrites == [
        ("best", "output2x remark 5", pytest.approx(0.2)),
        ("other", "output3x remark 5", pytest.approx(0.3)),
    ]


def test_the_figure_shows_each_run_and_the_spread():
    scores = {f"a/{j}": {"en": [j] * 4} for j in (0.4, 0.5, 0.6)} | {"b/1": {"en": [0.2] * 4}}
    draw_methods(figure := Figure(), of_seeds(scores))
    of_j = figure.axes[-1]
    assert [list(line.get_xdata()) for line in of_j.lines] == [[0.5], [0.4, 0.5, 0.6], [0.2]]
    assert of_j.collections[0].get_segments()[0][:, 0] == pytest.approx([0.4, 0.6])


def test_only_the_examples_hold_texts_and_no_table_speaks_of_a_competition(study, scored_once):
    files = {name: data for name, data in study.published().items() if isinstance(data, bytes)}
    for name, data in files.items():
        if name.startswith(("paper/", "tables/")):
            assert (b"remark" in data) == ("examples_" in name), name
            assert b"kind en remark" not in data, name
        if name.startswith("tables/") and not name.endswith(".csv"):
            assert not re.search(rb"(?i)team|winner", data), name
    assert not (scored_once.results / "paper").exists()
    assert "Team & " in (scored_once.results / "tables/leaderboard_AvgP.tex").read_text()


def test_a_study_with_no_scores_yet_still_publishes(campaign):
    campaign.write("test.tsv", tsv([(source, "", lang) for source, _, lang in make_rows()]))
    campaign.write("out/ours/1.tsv", b"")
    campaign.configure(submissions="out/{method}/{seed}.tsv", rank_runs="mean")
    assert "Refused: ours/1" in campaign.update().text
    for name in ("evaluation.tex", "examples_en.tex"):
        assert (campaign.results / "paper" / name).read_text().startswith("% No method")


@pytest.mark.latex
@pytest.mark.parametrize("venue", VENUES.values(), ids=VENUES)
def test_any_text_compiles_and_fits_and_no_rewrite_is_lost(venue, tmp_path):
    rewrites = [Rewrite(text or "m", text, -0.125) for text in AWKWARD * 3]
    rewrites = [each._replace(method=each.method[:60]) for each in rewrites]
    examples = [Example(row, source, rewrites) for row, source in enumerate(AWKWARD[4:7])]
    table = examples_table(examples, "ru", AUTOMATIC, venue, "test/")
    (tmp_path / "examples.tex").write_bytes(table)
    assert compile_tables([tmp_path / "examples.tex"], venue).overflows == []
    assert table.count(b"0.125") == 90 and b"transliterated" in table
    assert r"\detoxtext{ru}{Ёж и 团队".encode() in table and "\ufffd".encode() not in table


@pytest.mark.latex
@pytest.mark.parametrize("venue", VENUES.values(), ids=VENUES)
def test_the_files_compile_in_a_paper(study, venue, tmp_path):
    folder = study.copy(tmp_path / "study").results
    inputs = (
        "paper/evaluation",
        f"tables/{venue.folder}methods",
        f"paper/{venue.folder}examples_en",
    )
    lines = [
        rf"{venue.preamble}{PACKAGES}\usepackage{{graphicx,natbib}}\begin{{document}}",
        *(rf"\input{{{name}}}" for name in inputs),
        r"\begin{figure*}\includegraphics[width=\linewidth]{paper/methods}\end{figure*}",
        r"\bibliographystyle{plainnat}\bibliography{paper/references}\end{document}",
    ]
    (folder / "main.tex").write_text("\n".join(lines))
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        subprocess.run([program, "main"], cwd=folder, stdin=subprocess.DEVNULL, check=True)
    assert not re.findall("Overfull.*|.*undefined.*", (folder / "main.log").read_text("latin-1"))
    assert "Warning" not in (folder / "main.blg").read_text()
