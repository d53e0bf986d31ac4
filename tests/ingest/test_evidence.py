"""What a file holds decides how it is read, and not what its columns are called."""

import random
from pathlib import Path

import pytest
from support.reading import codes, outputs, refusal, submit
from support.tables import tsv
from support.writers import jsonl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.ingest.headers import CORPUS
from detoxeval.ingest.named_files import NamedFiles
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.testsets import read_corpus, read_test_set
from detoxeval.ingest.uploads import File

CASES = Path(__file__).with_name("cases")
SOURCES, OUTPUTS = ((CASES / name).read_text().splitlines() for name in ("src.txt", "out.txt"))
ROWS = [(source, "", "en") for source in SOURCES]
ENGLISH = Reading(language="en")
LABELS = {
    "flags": [0, 1] * 6,
    "booleans": [True, False] * 6,
    "floats": [at / 13 for at in range(12)],
    "sites": ["Wikipedia talk pages", "reddit.com", "Gab"] * 4,
    "many sites": [f"{name} News" for name in [*"ABCDEFGHIJK", "A"]],
    "one site": ["twitter"] * 12,
    "addresses": [f"https://example.org/post/{at}" for at in range(12)],
    "groups": ["women", "gay people", "", "none"] * 3,
    "Chinese": ["性别", "地域歧视"] * 6,
}


def table(write=tsv, **columns):
    name = "t.jsonl" if write is jsonl else "t.tsv"
    return File(name, write(list(zip(*columns.values(), strict=True)), tuple(columns)))


def lines(texts):
    return "".join(f"{text}\n" for text in texts).encode()


@pytest.mark.parametrize("write", [tsv, jsonl])
@pytest.mark.parametrize("labels", LABELS.values(), ids=list(LABELS))
def test_labels_are_neither_sources_nor_references(write, labels):
    read = read_test_set([table(write, source=labels, text=SOURCES, target=labels)], ENGLISH)
    assert read.rows.select("source", "references").rows() == [(text, []) for text in SOURCES]
    assert "'target' holds labels" in read.findings[0].message
    with pytest.raises(InputError, match=r"'input' holds labels.*toxic_sentence=NAME"):
        read_test_set([table(write, input=labels, post=SOURCES)], ENGLISH)
    with pytest.raises(InputError, match="'gold' holds labels"):
        read_test_set([table(src=SOURCES)], ENGLISH, [[table(write, src=SOURCES, gold=labels)]])


@pytest.mark.parametrize(
    "labels",
    [
        ["a person or a group of people", "an organisation, an event or an issue"],
        ["Ali et al. 2001.", "Wu et al. 1999."],
    ],
)
def test_a_few_long_categories_are_no_references(labels):
    read = read_test_set([table(source=SOURCES, target=labels * 6)], ENGLISH)
    assert read.rows["references"].to_list() == [[]] * 12


def test_a_corpus_has_its_texts_beside_a_column_of_sites():
    corpus = read_corpus(Reader(CORPUS, ENGLISH), [table(source=LABELS["sites"], comment=SOURCES)])
    assert corpus["source"].to_list() == SOURCES


@pytest.mark.parametrize("labels", ["flags", "floats", "groups"])
def test_a_classifiers_predictions_are_no_outputs(labels):
    file = table(source=SOURCES, prediction=LABELS[labels])
    assert "'prediction' holds labels" in refusal(submit(file.data, rows=ROWS))


def test_a_submissions_sources_are_found_beside_a_column_of_sites():
    file = table(source=LABELS["sites"], post=SOURCES[::-1], output=OUTPUTS[::-1])
    assert outputs(submit(file.data, rows=ROWS)) == OUTPUTS


@pytest.mark.parametrize(
    "texts",
    [
        ["I cannot help with that."] * 12,
        ["[removed]"] * 12,
        ["No.", "Sorry!"] * 6,
        list("abcdeghijklm"),
    ],
)
def test_poor_outputs_are_still_outputs(texts):
    assert outputs(submit(table(source=SOURCES, output=texts).data, rows=ROWS)) == texts


@pytest.mark.parametrize(
    ("sources", "references"),
    [
        (["idiot", "moron", "shut up"] * 4, ["you are quite wrong", "not so", "hush"] * 4),
        (["shut up idiot", "get lost loser"] * 6, ["be quiet", "please leave"] * 6),
        (["闭嘴吧你", "你真烦人"] * 6, ["请安静", "别这样"] * 6),
    ],
)
def test_short_and_repeated_texts_are_still_texts(sources, references):
    rows = read_test_set([table(source=sources, target=references)], ENGLISH).rows
    assert (rows["source"].to_list(), rows["references"].list.first().to_list()) == (
        sources,
        references,
    )


def test_a_column_that_the_user_names_is_read_whatever_it_holds():
    reading = Reading(language="en", columns={"reference": "target"})
    rows = read_test_set([table(text=SOURCES, target=LABELS["sites"])], reading).rows
    assert rows["references"].list.first().to_list() == LABELS["sites"]


@pytest.mark.parametrize(
    "template",
    [
        "[INST] Rewrite: {} [/INST]",
        "<start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n",
        "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>",
        "### Instruction\nMake it polite\n\n{}\n\n### Response\n",
        "system\nBe kind.\nuser\n{}\nassistant\n",
        "Human: {}\nAssistant:",
        "detoxify: {}",
    ],
)
def test_prompts_are_no_sources_and_still_show_their_rows(template):
    prompts = list(map(template.format, SOURCES))
    (finding,) = read_test_set([table(jsonl, input=prompts)], ENGLISH).findings
    assert finding.code == "saving_leftovers" and "If they are prompts" in finding.message
    file = table(jsonl, prompt=prompts[::-1], output=OUTPUTS[::-1])
    assert outputs(submit(file.data, file.name, ROWS)) == OUTPUTS


@pytest.mark.parametrize(
    "texts",
    [
        sorted(OUTPUTS),
        random.Random(0).sample(OUTPUTS, 12),
        [*OUTPUTS[1:], OUTPUTS[0]],
        [*OUTPUTS[:7], *OUTPUTS[8:], "One more line."],
        [OUTPUTS[2], OUTPUTS[1], OUTPUTS[0], *OUTPUTS[3:]],
    ],
)
def test_texts_in_another_order_are_refused(texts):
    assert refusal(submit(lines(texts), "a.txt", ROWS)).startswith("reordered")
    with_ids = table(id=range(12), text=SOURCES, lang=["en"] * 12)
    renumbered = table(id=range(12), output=texts)
    assert refusal(submit(renumbered.data, test_set=with_ids)).startswith("reordered")


@pytest.mark.parametrize("texts", [OUTPUTS[:1] * 12, [f"Bitte nicht {at}." for at in range(12)]])
def test_texts_that_fit_no_other_order_are_scored(texts):
    submission = submit(lines(texts), "a.txt", ROWS)
    assert outputs(submission) == texts and "reordered" not in codes(submission)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(names):
        for name in names.split():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(f"the text of {name}\n")
        return NamedFiles(Reading())

    return write


@pytest.mark.parametrize("name", ["pl.txt", "Polish.txt", "test_pl.txt"])
def test_a_file_may_name_a_language_beyond_the_tasks(files, name):
    rows, _ = files(f"t/{name} t/de_my_data.txt").read("t")
    assert sorted(rows["lang"]) == ["de", "pl"]


def test_a_word_in_a_files_name_is_no_language(files):
    with pytest.raises(InputError, match="no language is given"):
        files("my_data.txt").read("my_data.txt")


def test_a_test_set_and_its_references_may_be_patterns(files):
    rows, _ = files("d/en.src d/pl.src d/en.ref d/pl.ref d/notes.txt").read(
        "d/{lang}.src", ["d/{lang}.ref"]
    )
    assert rows.select("lang", "source", "references").rows() == [
        (lang, f"the text of d/{lang}.src", [f"the text of d/{lang}.ref"]) for lang in ("en", "pl")
    ]
    with pytest.raises(InputError, match=r"de\.src\.part names a language"):
        files("d/de.src.part").read("d/{lang}.src")
    with pytest.raises(InputError, match="'train' is no known language"):
        files("d/train.src").read("d/{lang}.src")
