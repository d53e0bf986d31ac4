import sys

import pytest
from support.chat_server import chat_server, completion, failure
from support.tables import make_rows, tsv


def test_a_served_model_resumes_and_its_refusal_is_an_empty_row(campaign):
    def answer(prompt):
        source = prompt.rpartition("Text: ")[2].partition("\n")[0]
        if source == "rude de remark 1":
            return failure(400, "content_filter")
        return completion(f"<think>hm</think> {source.replace('rude', 'calm')}")

    def flaky(prompt):
        return failure(500) if len(server.requests) > 5 else answer(prompt)

    with chat_server(flaky) as server:
        campaign.write("shots.tsv", tsv([("so bad", "not good", "en")]))
        llm = {"base_url": server.url, "retries": 0, "concurrency": 1, "examples": "shots.tsv"}
        campaign.configure(baselines={"llm": llm | {"name": "m"}})
        assert "The answers so far are kept" in campaign.update(code=1).text
        assert not (campaign.results / "leaderboard.csv").exists()
        server.script, server.requests = answer, []
        campaign.update()
    assert len(server.requests) == 12 - 5
    assert "Text: so bad\nRewrite: not good" in server.requests[0]["messages"][0]["content"]
    assert campaign.table("segments.parquet").filter(team="baseline_llm")["output"].to_list()[
        4:6
    ] == ["calm de remark 0", ""]
    found = campaign.table("findings.csv").filter(code="generation_failed")
    assert found.select("team", "lang", "row").rows() == [("baseline_llm", "de", 5)]


def test_without_a_name_an_api_is_not_asked_and_the_earlier_defaults_outputs_serve(campaign):
    with chat_server(lambda _: completion("calm")) as server:
        unnamed = {"base_url": server.url}
        campaign.configure(baselines={"llm": unnamed})
        assert "'baselines.llm' needs the `name`" in campaign.update(code=1).text
        assert not server.requests
        campaign.configure(baselines={"llm": unnamed | {"name": "gpt-4o-2024-08-06"}})
        campaign.update()
        campaign.configure(baselines={"llm": unnamed})
        campaign.update()
    assert (
        len(server.requests) == 12 and "baseline_llm" in campaign.table("leaderboard.csv")["team"]
    )


def test_a_baseline_cannot_take_a_files_name(campaign):
    campaign.submit("baseline_duplicate", make_rows())
    campaign.configure(baselines=["duplicate"])
    assert "both a file in `submissions` and one of `baselines`" in campaign.update(code=1).text


SYSTEM = (
    b"import sys, word\nfor line in sys.stdin:\n    print(word.WORD, line.split(' ', 1)[1], end='')"
)


@pytest.mark.parametrize("depends", [None, ["system.py", "word.py"]])
def test_a_command_follows_an_edit_to_what_it_imports(scored, depends):
    scored.write("system.py", SYSTEM)
    command = {"kind": "command", "command": [sys.executable, "system.py"], "depends": depends}
    scored.configure(baselines={"mine": command})
    for word in ("calm", "gentle"):
        scored.write("word.py", f"WORD = {word!r}".encode())
        scored.update()
        outputs = scored.table("segments.parquet").filter(team="baseline_mine")["output"]
        assert outputs[0] == f"{word} en remark 0"
    earlier = [path.read_text() for path in scored.root.glob("retired/*/baselines/*")]
    assert ["calm en" in text for text in earlier] == ([] if depends else [True])
    again = scored.update()
    assert not again.rewritten and ("calls pending" in again.text) == (depends is None)
    scored.call("freeze")
