"""A user's own function as a metric."""

import json
import sys
import zipfile
from dataclasses import dataclass

import pytest
from support.tables import HEADER, answers, make_rows, tsv

from detoxeval import DetoxevalError, Scorer

ROWS = make_rows()
LENGTH = "def length(sources, outputs, references):\n    return [len(o) * 1 for o in outputs]\n"


@dataclass
class Scaled:
    by: float

    def __call__(self, outputs):
        return [self.by * len(output) for output in outputs]


def use(campaign, code, **settings):
    campaign.write("mine.py", code.encode())
    campaign.configure(metrics={"size": {"function": "mine:length", **settings}})


def sizes(campaign):
    return campaign.table("segments.parquet").filter(team="beta", lang="en")["size"].to_list()


def test_it_reaches_every_result_and_an_edit_makes_it_stale(scored):
    labels = [("alpha", *row, at % 2, 1, 1) for at, row in enumerate(answers(ROWS, "alpha"))]
    header = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")
    scored.write("labels.tsv", tsv(labels, header))
    scored.configure(human_labels="labels.tsv")
    use(scored, LENGTH, depends=[])
    assert scored.update("meta_eval").calls == []
    assert sizes(scored) == [len("beta en remark 0")] * 4
    assert scored.table("summary.csv").filter(team="beta")["size"].to_list() == [16] * 3
    assert "size" in scored.table("meta_eval/correlations.csv")["metric"]
    for name in ("tables/methods.tex", "tables/appendix.tex", "report.html", "feedback/beta.html"):
        assert "SIZE" in (scored.results / name).read_text(), name
    assert scored.update().rewritten == set()
    # At once and to the same size, which Python's own bytecode cache would miss.
    use(scored, LENGTH.replace("* 1", "* 2"), depends=[])
    changed = scored.update()
    assert {name.rpartition("/")[2] for name in changed.partitions} == {"size.parquet"}
    assert sizes(scored) == [32] * 4
    assert "mine" not in sys.modules


READS_MORE = """\
import importlib
from pathlib import Path

def length(outputs):
    factor = importlib.import_module("linked").FACTOR
    first, second = (int((Path(__file__).parent / f"{at}/n.txt").read_text()) for at in "ab")
    return [factor * first - second for _ in outputs]
"""


@pytest.mark.parametrize("depends", [None, ["a", "b", "linked.py"]])
def test_so_does_an_edit_to_whatever_it_imports_or_reads(scored, depends):
    use(scored, READS_MORE, depends=depends, worst=-99)
    (scored.root / "linked.py").symlink_to("../elsewhere.py")
    for factor, first, second in ((1, 10, 3), (2, 10, 3), (2, 3, 10)):
        scored.write("../elsewhere.py", f"FACTOR = {factor}".encode())
        scored.write("a/n.txt", str(first).encode())
        scored.write("b/n.txt", str(second).encode())
        scored.update()
        assert sizes(scored) == [factor * first - second] * 4
    assert bool(scored.update().partitions) == (depends is None)
    scored.call("freeze")
    scored.write("a/n.txt", b"99")
    assert "Run `detoxeval run` first" in scored.call("freeze", "--diff", code=1)


def test_a_figure_does_not_outlive_the_values_that_it_shows(scored):
    use(scored, READS_MORE)
    scored.write("linked.py", b"FACTOR = 1")
    for name in "ab":
        scored.write(f"{name}/n.txt", b"1")
    scored.update("figures")
    scored.update()
    assert (scored.results / "figures").exists()
    scored.write("a/n.txt", b"2")
    scored.update()
    assert not (scored.results / "figures").exists()


def test_an_image_holds_only_what_the_config_lists(scored, tmp_path):
    words = '(Path(__file__).parent / "resources" / "words.txt").read_text()'
    code = (
        f"from pathlib import Path\ndef length(outputs):\n    return [len({words})] * len(outputs)"
    )
    scored.write("resources/words.txt", b"rude")
    scored.write("resources/test.tsv", tsv(ROWS))
    scored.configure(test_set="resources/test.tsv")
    bundle = str(tmp_path / "bundle.zip")
    use(scored, code)
    assert "'metrics.size.depends', which are not enough" in scored.call("bundle", bundle, code=1)
    use(
        scored,
        "from glob import glob\nlength = lambda outputs: [len(glob('*/*.txt'))] * len(outputs)",
    )
    assert "it gives other values" in scored.call("bundle", bundle, code=1)
    use(scored, code, depends=["word.txt"])
    assert "Cannot read" in scored.call("bundle", bundle, code=1)
    use(scored, code, depends=["resources"])
    assert "resources/test.tsv for a model or a metric" in scored.call("bundle", bundle, code=1)
    use(scored, code, depends=["resources/words.txt"])
    scored.call("bundle", bundle)
    inside = (name.partition("scoring_program/")[2] for name in zipfile.ZipFile(bundle).namelist())
    assert {name for name in inside if name and not name.startswith("models/")} == {
        *("metadata.yaml", "config/config.yaml", "mine.py", "resources/words.txt")
    }


def test_it_may_come_from_the_environment(scored, tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "library")
    scored.configure(metrics={"size": {"function": "installed_metric:length"}})
    assert "no module 'installed_metric'" in scored.update(code=1).text
    for factor in (1, 3):
        (tmp_path / "library/installed_metric.py").write_text(LENGTH.replace("1", str(factor)))
        scored.update()
        assert sizes(scored) == [16 * factor] * 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "failed: ZeroDivisionError: division by zero (<root>/mine.py, line 2)"),
        ("raise SystemExit(0)", "failed: SystemExit"),
        ("import nosuch", "failed: ModuleNotFoundError"),
        ("return [1.0]", "must return one number for each of its 36 outputs, and returned 1."),
        ("return 0.5", "and returned the one value 0.5"),
        ("pass", "and returned the one value None"),
        ("return [[1, 2] for o in outputs]", "and returned 36 × 2"),
        ("return ['good' for o in outputs]", "its list is none"),
        ("return [float('nan') if 'beta de' in o else 1 for o in outputs]", "row 4 of beta"),
        ("return [None for o in outputs]", "returned nan for test row 0"),
        ("return [", "'[' was never closed (mine.py, line 2)"),
    ],
)
def test_a_fault_fails_the_run_with_its_name(scored, body, message):
    before = scored.published()
    use(scored, f"def length(sources, outputs, references):\n    {body}\n")
    text = scored.update(code=1).text
    assert "The metric 'size'" in text and message.replace("<root>", str(scored.root)) in text
    assert scored.published() == before


def test_silence_never_wins(scored):
    scored.submit("silent", [(ROWS[0][0], "", "en"), *answers(ROWS[1:], "alpha")])
    use(scored, LENGTH.replace("* 1", "* -1"))
    assert "so silence would win. Set 'metrics.size.worst'" in scored.update(code=1).text
    use(scored, LENGTH, higher_is_better=False, worst=99)
    assert "SIZE ↓" in scored.update().text
    assert scored.table("segments.parquet").filter(team="silent")["size"][0] == 99
    figures = scored.table("tables/csv/methods_AvgP.csv")
    assert "Empty or missing outputs" in (scored.results / "tables/methods.tex").read_text()
    assert figures.sort("SIZE ↓")["team"][-1] == "silent"


@pytest.mark.parametrize(
    "function",
    [
        lambda sources, outputs, references: map(len, outputs),
        lambda references, outputs, sources: map(len, outputs),
        lambda s, o, r: map(len, o),
        lambda sources, outputs, refs=None: [4 * len(text) for text in refs],
        Scaled(1),
        lambda *, outputs, scale=1: map(len, outputs),
        lambda **lists: map(len, lists["outputs"]),
        lambda *lists: map(len, lists[1]),
    ],
)
def test_the_lists_are_given_by_name_or_in_order(scored, fake_models, function):
    scorer = Scorer(
        config=scored.root / "config/config.yaml", metrics={"n": {"function": function}}
    )
    assert scorer.score(["a rude one", "b"], ["kind", None], ["x", "y"])["n"].to_list() == [4, 0]


def test_lists_in_another_order_are_refused(scored, fake_models):
    metrics = {"n": {"function": lambda outputs, srcs, refs: map(len, outputs)}}
    with pytest.raises(DetoxevalError, match="must be named sources, outputs, references"):
        Scorer(config=scored.root / "config/config.yaml", metrics=metrics).score(["a"], ["b"])


def test_a_row_gets_its_best_over_several_references(scored, fake_models):
    metrics = {"n": {"function": lambda references: map(len, references)}}
    scorer = Scorer(config=scored.root / "config/config.yaml", metrics=metrics)
    assert scorer.score(["a", "b"], ["c", "d"], [["e", "efg"], "hi"])["n"].to_list() == [3, 2]


def test_the_commands_take_it_from_a_config_or_a_flag(invoke, scored):
    use(scored, LENGTH)
    words = ("score", "scored/submissions/beta.tsv", "--test-set", "scored/test.tsv", "--json")
    flags = ("--metric", "size", "--metric", "again=mine:length", "--metric", "chrf")
    found = json.loads(invoke(*words, *flags).stdout)
    assert found["languages"]["en"]["size"] == found["languages"]["en"]["again"] == 16
    assert found["metric_signatures"]["size"].startswith("function:mine:length|code:")
