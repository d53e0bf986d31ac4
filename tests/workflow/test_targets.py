import shutil

import pytest
from support.chat_server import chat_server, completion
from support.tables import HEADER, answers, make_rows, tsv

pytestmark = [pytest.mark.workflow, pytest.mark.slow]

ROWS = make_rows()
LABELS = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")


def test_every_published_file_can_be_named_and_is_then_remade(scored):
    labelled = [("alpha", *row, at % 2, 1, 1) for at, row in enumerate(answers(ROWS, "alpha"))]
    scored.write("labels.tsv", tsv(labelled, LABELS))
    scored.write("submissions/broken.tsv", b"no table")
    with chat_server(
        lambda prompt: completion("none" if "more toxic" in prompt else "yes")
    ) as server:
        judges = {name: {"name": name, "base_url": server.url} for name in ("one", "two")}
        scored.with_relations(compare={"words": {"similarity": "bleu"}}).configure(
            protocol=None,
            protocols=["pan2025", "pan2024"],
            human_labels="labels.tsv",
            baselines=["duplicate"],
            judges=judges,
            judge_rows=1,
        )
        scored.update("meta_eval", "metamorphic", "figures")
    files = [path for path in scored.results.rglob("*") if path.is_file()]
    names = {path.relative_to(scored.root).as_posix() for path in files}
    assert len(names) > 400
    shutil.rmtree(scored.results)
    assert {f"results/{name}" for name in scored.run(*names).rewritten} == names
