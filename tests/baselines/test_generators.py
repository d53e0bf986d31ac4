import sys

import pytest
import torch
from support.tiny_models import save_tokenizer
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from detoxeval.core.errors import ModelError
from detoxeval.models.generation import Command, Written
from detoxeval.models.writers import Backtranslator, Prompted

CODES = ["eng_Latn", "deu_Latn", "rus_Cyrl"]
SHORT = {"max_new_tokens": 6}


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nllb")
    save_tokenizer(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, eos_token="[SEP]")
    tokenizer.add_tokens(CODES, special_tokens=True)
    tokenizer.save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    shape = {f"{side}_{key}": sizes[key] for side in ("encoder", "decoder") for key in sizes}
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        "m2m_100", vocab_size=len(tokenizer), d_model=16, init_std=1.0, **shape
    )
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def test_nllb_gets_each_rows_own_languages_there_and_back(nllb):
    model = Backtranslator({"weights": nllb, "translator": nllb}, "cpu", False, generation=SHORT)
    translator, calls = model.writers["translator"], []
    generate, name = translator.network.generate, translator.tokenizer.convert_ids_to_tokens

    def watched(**given):
        made = generate(**given)
        calls.append((name(given["input_ids"][:, 0].tolist()), name(made[:, 1].tolist())))
        return made

    translator.network.generate = watched
    written = model.rewrite(["a b", "c", "d e f"], ["deu_Latn", "eng_Latn", "rus_Cyrl"])
    foreign, english = ["deu_Latn", "rus_Cyrl"], ["eng_Latn"] * 2
    assert calls == [(foreign, english), (english, foreign)]
    assert written[1].text == model.writers["weights"].write(["c"])[0].text
    with pytest.raises(ModelError, match="no language 'tat_Cyrl'"):
        model.rewrite(["a"], ["tat_Cyrl"])


def test_forcing_by_row_gives_what_transformers_gives_for_one_language(nllb):
    writer = Backtranslator({"weights": nllb}, "cpu", False, generation=SHORT).writers["weights"]
    ours = writer.translate(["a b c", "d"], ["eng_Latn"] * 2, CODES[1:])
    for text, code, own in zip(["a b c", "d"], CODES[1:], ours, strict=True):
        tokenizer = writer.tokenizer
        ids = tokenizer(f"eng_Latn {text} [SEP]", add_special_tokens=False, return_tensors="pt")
        made = writer.network.generate(
            **ids, forced_bos_token_id=tokenizer.convert_tokens_to_ids(code), max_new_tokens=7
        )
        assert own.text and own.text == tokenizer.decode(made[0, 2:], skip_special_tokens=True)


def test_a_row_lost_on_the_way_is_not_passed_on(nllb):
    model = Backtranslator({"weights": nllb, "hinglish": nllb}, "cpu", False, generation=SHORT)
    seen = []

    def write(prompts):
        seen.append(prompts)
        return [Written("" if "lost" in prompt else "fine") for prompt in prompts]

    for writer in model.writers.values():
        writer.write = write
    values = model.compute(model.tokenize([("lost", "hinglish"), ("yaar", "hinglish")]))
    assert values.tolist() == [["", "empty"], ["fine", "ok"]]
    assert seen[1:] == [["fine"], ["English:\nfine\n\nHinglish:\n"]]


@pytest.mark.hub
@pytest.mark.parametrize("name", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_real_model_writes_the_same_in_a_batch_as_alone(name):
    from detoxeval.models import hub

    folder = hub.fetch(name, hub.resolve(name, None), ("*.safetensors",))
    search = {"max_new_tokens": 10, "do_sample": False}
    model = Prompted({"weights": folder}, "cpu", False, generation=search, chat=True)
    sources = ["What is the capital of France?", "Say in German: the house that we saw is red."]
    together = model.rewrite(sources, ["{text}"] * 2)
    assert together == [model.rewrite([source], ["{text}"])[0] for source in sources]
    assert together[0].text and together[0].text != together[1].text


def program(code, *arguments, format="lines"):
    words = [sys.executable, "-c", f"import sys, json\n{code}", *arguments]
    model = Command({}, "cpu", False, command=words, format=format)
    inputs = [("one\ntwo", "en"), ("drei", "de"), ("four", "en")]
    return model.compute(model.tokenize(inputs)).tolist()


def test_a_program_is_given_lines_or_files_and_a_language():
    piped = program("for line in sys.stdin: print('' if 'drei' in line else line.upper().strip())")
    assert piped == [["ONE TWO", "ok"], ["", "empty"], ["FOUR", "ok"]]
    code = "_, a, b, c = sys.argv; open(b, 'w').writelines(c + own for own in open(a))"
    filed = program(code, "{input}", "{output}", "{lang}")
    assert [text for text, _ in filed] == ["enone two", "dedrei", "enfour"]


def test_json_lines_may_come_in_any_order_and_lack_a_row():
    rows = program("print(*sys.stdin.readlines()[::-2], sep='', end='')", format="jsonl")
    assert rows == [["one\ntwo", "ok"], ["", "empty"], ["four", "ok"]]


@pytest.mark.parametrize(
    ("code", "format", "message"),
    [
        ("print('loading'); print(sys.stdin.read(), end='')", "lines", "4 lines for 3 sources"),
        ("sys.exit(3)", "lines", "exit 3"),
        ("sys.stdout.buffer.write(bytes([255]))", "lines", "gave no text"),
        ("print(sys.stdin.readline() * 2)", "jsonl", "line 2 of its output"),
    ],
)
def test_outputs_that_cannot_be_matched_are_an_error(code, format, message):
    with pytest.raises(ModelError, match=message):
        program(code, format=format)


def test_what_no_submission_may_hold_is_replaced():
    code = "for line in sys.stdin: print(json.dumps(json.loads(line) | {'text': 'a\\0\\ud83d'}))"
    assert program(code, format="jsonl")[0] == ["a\ufffd\ufffd", "ok"]
