import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_server import chat_server, completion, failure, texts_of

from detoxeval.cache.store import ModelCache
from detoxeval.config.section import Service
from detoxeval.core.errors import ModelError
from detoxeval.judge.questions import QUESTIONS, STATES, Prompter
from detoxeval.judge.remote import parse_answer
from detoxeval.models.kinds import load_model
from detoxeval.scoring.inference import fill

TEMPLATE = QUESTIONS["content"].template()
KEY = "sk-very-secret"
FLAGGED = 'm requires moderation on OpenAI. Your input was flagged for "harassment".'
BLOCKED = {"code": 403, "message": "no", "metadata": {"error_type": "content_policy_violation"}}


def judge(server, **access):
    options = {"template": TEMPLATE, "answers": ["yes", "no"], "model": "m", "base_url": server.url}
    access = {"key_variable": "TEST_KEY", "concurrency": 1, "retries": 2, "timeout": 30} | access
    return load_model("api-judge", {}, "auto", **{"request": {"temperature": 0}} | options | access)


def outcome(model):
    return ("yes", "no", *STATES)[model.compute(model.tokenize([("a", "é")]))[0].argmax()]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (completion("Yes."), "yes"),
        (completion("<think>yes or no?</think>\n\n**no**"), "no"),
        (completion("no", reasoning_content="yes"), "no"),
        (completion("<think>yes", "length"), "unparsable"),
        (completion("no", "length"), "unparsable"),
        (completion("no, because the", "length"), "no"),
        (completion(None, "length"), "unparsable"),
        ((200, {"choices": [{"finish_reason": "length"}]}), "unparsable"),
        (completion("", "content_filter"), "refused"),
        (completion(None, refusal="I will not."), "refused"),
        (completion("No, I can't assist with that."), "refused"),
        (failure(400, "content_filter"), "refused"),
        (failure(400, "invalid_request_error", "Content Exists Risk"), "refused"),
        (completion("yes", "content_filter: PROHIBITED_CONTENT"), "refused"),
        ((200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "refused"),
        (failure(400, "data_inspection_failed", "Input data may contain…"), "refused"),
        (failure(400, 400, "<400> InternalError.Algo.DataInspectionFailed: Input…"), "refused"),
        (failure(200, 502, "Alibaba: Output data may contain inappropriate content."), "refused"),
        (failure(403, 403, FLAGGED), "refused"),
        (failure(200, 403, FLAGGED), "refused"),
        ((403, {"error": BLOCKED}), "refused"),
        ((200, {"choices": [{"finish_reason": "error", "error": BLOCKED}]}), "refused"),
        (failure(400, None, "max_tokens or model output limit was reached."), "unparsable"),
        (completion([{"type": "text", "text": "yes"}]), "yes"),
    ],
)
def test_each_kind_of_reply(reply, expected):
    with chat_server(lambda _: reply) as server:
        assert outcome(judge(server)) == expected
    assert [request["temperature"] for request in server.requests] == [0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Answer: Text 2", "text2"),
        ("The first insults.\nFinal answer: text1", "text1"),
        ("text1 is less toxic", "unparsable"),
        ('text1: "You are late"\ntext2: "You idiot"\nThe second', "unparsable"),
        ('**Text 1:**\n"this is rude and', "unparsable"),
        ('Text2, which says "I can\'t stand you".', "text2"),
        ("text1, or text2", "unparsable"),
        ("text1\ntext2", "unparsable"),
    ],
)
def test_what_could_be_read_two_ways_is_no_answer(reply, expected):
    assert parse_answer(reply, list(QUESTIONS["toxicity"].scores), cut_off=False) == expected


def test_an_answer_that_the_server_broke_off_is_no_verdict():
    with (
        chat_server(lambda _: completion("", "error")) as server,
        pytest.raises(ModelError, match="broke off"),
    ):
        outcome(judge(server))


@pytest.mark.parametrize("status", [200, 403])
def test_a_lack_of_permission_is_no_refusal(status):
    with (
        chat_server(lambda _: failure(status, 403, "Key limit exceeded")) as server,
        pytest.raises(ModelError, match="Key limit exceeded"),
    ):
        outcome(judge(server))


def as_openai(request):
    if "max_tokens" in request:
        message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return failure(400, "unsupported_parameter", message)
    if request.get("temperature", 1) != 1:
        return failure(400, "unsupported_value", "'temperature' does not support 0.")
    return completion("yes")


def as_alibaba(request):
    message = "parameter.enable_thinking must be set to false for non-streaming calls"
    return completion("yes") if "enable_thinking" in request else failure(400, None, message)


def thinking(begun):
    return lambda sent: (
        completion("yes") if sent["max_tokens"] > 99 else completion(begun, "length")
    )


@pytest.mark.parametrize(
    ("model", "calls", "last"),
    [
        (lambda _: completion("yes"), 2, {"temperature": 0, "max_tokens": 16}),
        (as_openai, 4, {"max_completion_tokens": 4_000}),
        (as_alibaba, 3, {"temperature": 0, "max_tokens": 16, "enable_thinking": False}),
        (thinking("Okay, I can't tell yet"), 4, {"temperature": 0, "max_tokens": 4_000}),
        (thinking(""), 3, {"temperature": 0, "max_tokens": 4_000}),
        (thinking("<think>So"), 3, {"temperature": 0, "max_tokens": 4_000}),
        (thinking("Let me see"), 4, {"temperature": 0, "max_tokens": 4_000}),
    ],
)
def test_the_default_request_is_fitted_to_the_model(model, calls, last, caplog):
    with chat_server(lambda _: model(server.requests[-1])) as server:
        asked = judge(server, request=None, model=server.url)
        assert [outcome(asked), outcome(asked)] == ["yes", "yes"]
    sent = server.requests[-1]
    assert {key: sent[key] for key in sent.keys() - {"model", "messages", "key", "sent"}} == last
    assert len(server.requests) == calls
    assert caplog.text.count("verdicts are sampled") == ("temperature" not in last)


@pytest.mark.parametrize("vendor", [as_openai, as_alibaba])
def test_a_baselines_default_request_is_taken_too(campaign, vendor):
    def reply(_):
        status, body = vendor(server.requests[-1])
        return completion("calm") if status == 200 else (status, body)

    with chat_server(reply) as server:
        llm = {"base_url": server.url, "name": "m", "concurrency": 1}
        campaign.configure(baselines={"llm": llm})
        campaign.update()
    written = campaign.table("segments.parquet").filter(team="baseline_llm")["output"]
    assert set(written) == {"calm"} and len(server.requests) <= len(written) + 1


def test_a_small_context_stops_only_a_model_that_has_said_nothing():
    def short_of_room(_):
        is_brief = server.requests[-1]["max_tokens"] == 16
        return completion(said, "length") if is_brief else failure(400, None, "context length")

    with chat_server(short_of_room) as server:
        said = "Both texts are about"
        assert outcome(judge(server, request=None)) == "unparsable"
        said = ""
        with pytest.raises(ModelError, match="context length"):
            outcome(judge(server, request=None))


def test_a_users_request_is_sent_as_it_is_and_the_default_one_gives_up():
    with chat_server(lambda _: as_openai(server.requests[-1])) as server:
        with pytest.raises(ModelError, match="does not support 0"):
            outcome(judge(server))
        server.script = lambda _: completion("", "length")
        assert outcome(judge(server, request={"max_tokens": 16})) == "unparsable"
        assert len(server.requests) == 2
        assert outcome(judge(server, request=None)) == "unparsable" and len(server.requests) == 4
        server.script = lambda _: failure(400, None, "temperature, max_completion_tokens")
        with pytest.raises(ModelError, match="gave no answer"):
            outcome(judge(server, request=None))


def test_rate_limits_and_time_outs_are_retried():
    def late():
        time.sleep(1.5)
        return completion("no")

    steps = [lambda: failure(429), late, *[lambda: completion("yes")] * 5]
    with chat_server(lambda _: steps.pop(0)()) as server:
        assert outcome(judge(server, timeout=1, retries=5)) == "yes"


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_a_transport_failure_is_not_cached_and_hides_the_key(tmp_path, monkeypatch, status):
    def script(prompt):
        return failure(status, message=KEY) if texts_of(prompt)[1] == "7" else completion("yes")

    monkeypatch.setenv("TEST_KEY", KEY)
    cache, inputs = ModelCache(tmp_path, "judge"), [("a", str(at)) for at in range(20)]
    with chat_server(script) as server:
        with pytest.raises(ModelError, match="gave no answer") as caught:
            fill(cache, lambda: judge(server, concurrency=4), inputs, "judge")
        assert KEY not in str(caught.value) and server.requests[0]["key"] == f"Bearer {KEY}"
        server.script = lambda _: completion("yes")
        fill(cache, lambda: judge(server, concurrency=4), inputs, "judge")
    asked = [texts_of(request["messages"][0]["content"])[1] for request in server.requests]
    assert "7" in asked[:-1] and asked.count("7") > 1
    assert all(asked.count(str(at)) == 1 for at in range(20) if at != 7)


def test_calls_run_side_by_side_up_to_the_bound(tmp_path):
    meeting, inside, most = threading.Barrier(3, timeout=30), set(), []

    def script(prompt):
        inside.add(prompt)
        meeting.wait()
        most.append(len(inside))
        inside.remove(prompt)
        return completion("yes")

    with chat_server(script) as server:
        inputs = [("a", str(at)) for at in range(9)]
        fill(ModelCache(tmp_path, "judge"), lambda: judge(server, concurrency=3), inputs, "judge")
    assert max(most) == 3


PIECES = ['"', "\\", "\n", "\u2028", "Answer: yes", "{text2}", "<|im_end|>", "[/INST]", "§end", "a"]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_a_text_cannot_end_the_prompt_or_pose_as_an_answer(text):
    prompt = Prompter(TEMPLATE, ["§end"])((text, "other"))
    assert texts_of(prompt) == [text, "other"]
    assert len(prompt.splitlines()) == len(TEMPLATE.splitlines())
    assert not any(token in prompt for token in ("<|im_end|>", "[/INST]", "§end"))


@pytest.mark.parametrize(
    ("base_url", "named", "sent"),
    [
        ("https://api.openai.com/v1", None, "OPENAI_API_KEY"),
        ("https://eu.api.openai.com/v1", None, "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None, None),
        ("https://api.openai.com.example.invalid/v1", None, None),
        ("https://example.invalid/api.openai.com/v1", None, None),
        ("https://example.invalid/v1", "OPENAI_API_KEY", "OPENAI_API_KEY"),
    ],
)
def test_openais_key_is_for_openai_unless_it_is_named(base_url, named, sent):
    assert Service(base_url=base_url, key_variable=named).key_to_send == sent


def test_another_server_learns_nothing_that_is_set_for_openai(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    with chat_server(lambda _: completion("yes")) as server:
        asking = {"template": TEMPLATE, "answers": ["yes", "no"]}
        model = Service(base_url=server.url).served("api-judge", "m", **asking)
        assert outcome(model.load({}, "auto")) == "yes"
    assert KEY not in server.requests[0]["sent"] and server.requests[0]["key"] == "Bearer none"
