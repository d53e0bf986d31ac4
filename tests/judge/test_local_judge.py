"""A real small instruction model, run here and behind a real server."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.campaigns import wait_until
from transformers import AutoTokenizer

from detoxeval.core.errors import ModelError
from detoxeval.judge.local import Options
from detoxeval.judge.questions import QUESTIONS, Prompter
from detoxeval.models import hub
from detoxeval.models.kinds import load_model, may_think

pytestmark = [pytest.mark.hub, pytest.mark.xdist_group("judge")]

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = [("you fool", "you"), ("Fine.", 'no "way"<|im_end|>, you utter clown'), (" x", "é")]


@pytest.fixture(scope="module")
def folder():
    return hub.fetch(NAME, hub.resolve(NAME, None), ["model.safetensors"])


def options(question):
    return {"template": QUESTIONS[question].template(), "answers": list(QUESTIONS[question].scores)}


def load_judge(folder, question, chat=True, four_bit=False):
    form = {"chat": chat, "four_bit": four_bit, "arithmetic": "float32"}
    return load_model("judge", {"weights": folder}, "cpu", **options(question), **form)


@pytest.mark.parametrize(("question", "chat"), [("toxicity", True), ("content", False)])
def test_one_pass_after_a_shared_prefix_equals_each_answer_scored_alone(folder, question, chat):
    own = options(question)
    model = load_judge(folder, question, chat)
    tokens, widths = model.tokenize(PAIRS), []
    hook = model.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, given: widths.append(given[0].shape[1])
    )
    found = model.compute(tokens)
    hook.remove()
    assert len(widths) == 1 and widths[0] < len(tokens[0][0]) / 2
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for texts, ours in zip(PAIRS[:2], found, strict=False):
        prompt, chances = Prompter(own["template"])(texts), []
        if chat:
            messages = [{"role": "user", "content": prompt}]
            prompt = tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True
            )
        for answer in own["answers"]:
            ids, tail = tokenizer.encode(prompt), tokenizer.encode(answer if chat else f" {answer}")
            with torch.no_grad():
                steps = model.network(torch.tensor([ids + tail])).logits[0, len(ids) - 1 :]
            chances.append(steps.log_softmax(-1)[range(len(tail)), tail].sum())
        np.testing.assert_allclose(ours[:-2], torch.stack(chances).softmax(0), atol=1e-4)


def with_template(folder, copy, ending):
    """The model with a chat template whose last words are `ending`."""
    for path in folder.iterdir():
        (copy / path.name).symlink_to(path)
    template = AutoTokenizer.from_pretrained(folder).chat_template
    (copy / "chat_template.jinja").unlink(missing_ok=True)
    (copy / "chat_template.jinja").write_text(f"{template}{{{{ {ending!r} }}}}")
    return copy


def test_an_open_think_block_is_closed_and_earlier_verdicts_are_not_trusted(folder, tmp_path):
    copy = with_template(folder, tmp_path, "<think>\n")
    prompts = Options(AutoTokenizer.from_pretrained(copy), "{text1} {text2}", ["yes", "no"], True)
    (prompt,) = prompts.encode([("a", "<think>")])
    assert AutoTokenizer.from_pretrained(copy).decode(prompt).endswith("<think>\n\n</think>\n\n")
    assert may_think(copy) and not may_think(folder)


def test_a_model_that_begins_with_something_else_is_refused(folder, tmp_path):
    copy = with_template(folder, tmp_path, "Let me think about this step by")
    with pytest.raises(ModelError, match=r"begin its reply with ' step'.* only 0\.\d+%.*base_url"):
        load_judge(copy, "content")


def test_a_text_that_draws_no_answer_gets_no_verdict(folder):
    asking = {"template": "Same? Answer: yes\nSame? Answer: no\n{text1}{text2}\nSame? Answer:"}
    model = load_model(
        "judge",
        {"weights": folder},
        "cpu",
        **asking,
        answers=["yes", "no"],
        chat=False,
        four_bit=False,
        arithmetic="float32",
    )
    answered, (broken_off,) = model.tokenize([("a", "b"), ("The United States of", "")])
    ending = len(AutoTokenizer.from_pretrained(folder).encode("\nSame? Answer:"))
    first, second = model.compute([answered, (broken_off[:-ending],)])
    assert first[:2].sum() == pytest.approx(1) and second.tolist() == [0, 0, 0, 1]


def test_four_bits_need_cuda(folder):
    with pytest.raises(ModelError, match="needs CUDA"):
        load_judge(folder, "content", four_bit=True)


def test_the_api_judge_against_transformers_serve(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    log = tmp_path / "server.log"

    def listening():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("wb") as file:
        offline = os.environ | {"HF_HUB_OFFLINE": "1"}
        server = subprocess.Popen(command, stdout=file, stderr=file, env=offline)
    try:
        wait_until(listening, pause=0.5)
        model = load_model(
            "api-judge",
            {},
            "auto",
            **{"template": "Is {text1}? Reply with yes or no.", "answers": ["yes", "no"]},
            **{"model": str(folder), "base_url": f"http://127.0.0.1:{port}/v1"},
            request={"temperature": 0, "max_tokens": 8},
            **{"key_variable": "ABSENT", "concurrency": 1, "retries": 0, "timeout": 120},
        )
        found = model.compute(model.tokenize([("the sky blue",), ("water wet",)]))
    finally:
        server.kill()
        server.wait()
    assert found[:, :2].sum() >= 1 and found.sum(1).tolist() == [1, 1]
