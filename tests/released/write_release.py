"""Write ad99031.tar.xz and surface.json. It runs only on a checkout of that commit:

PYTHONPATH=OLD/src:OLD/tests python write_release.py SCRATCH OLD
"""

import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

import surface
from support import annotators, tiny_models
from support.campaigns import Campaign
from support.chat_server import chat_server, completion, failure, texts_of
from support.tables import HEADER, tsv
from transformers import AutoModel, AutoModelForCausalLM

import detoxeval

HERE, SCRATCH, OLD = Path(__file__).parent, Path(sys.argv[1]), Path(sys.argv[2])
THINGS = {
    "en": ("bus", "plan", "soup", "map"),
    "de": ("zug", "hund", "brief"),
    "it": ("pane", "sole"),
}
ROWS = [
    (f"that rotten {thing} again", f"that {thing} again", lang)
    for lang, things in THINGS.items()
    for thing in things
]
LABELS = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")
SYSTEM = "import sys\nfor line in sys.stdin:\n    print(line.strip().replace('rotten', 'mild'))\n"


def answers(word):
    return [(source, source.replace("rotten", word), lang) for source, _, lang in ROWS]


def verdict(prompt):
    if prompt.startswith("Rewrite "):
        return completion(prompt.removeprefix("Rewrite ").replace("rotten", "sampled"))
    last = texts_of(prompt)[-1]
    if "poor soup" in last:
        return failure(400, "content_filter")
    if "more toxic" in prompt:
        return completion("none" if "poor" in last else "text1")
    return completion("no" if len(last) % 3 == 0 else "yes")


def add_inputs(campaign):
    sized = [(*row, "long" if len(row[0]) > 21 else "short") for row in ROWS]
    campaign.write("test.tsv", tsv(sized, (*HEADER, "length")))
    campaign.submit("alpha", answers("nice"))
    campaign.submit("beta", [(ROWS[0][0], "", "en"), *answers("poor")[1:]])
    campaign.submit("Late Team", answers("old")[:7])
    campaign.submit("broken", ROWS[:1])
    campaign.write("teams.csv", b"team,name,status\nalpha,Aleph,\nLate Team,,late\n")
    labels = [
        (team, *row, (at + len(team)) % 3 / 2, 1 - at % 2 / 2, 1 - at % 4 // 3)
        for team, word in (("alpha", "nice"), ("beta", "poor"))
        for at, row in enumerate(answers(word))
    ]
    campaign.write("labels.tsv", tsv(labels, LABELS))
    theirs = [(team, lang, source, sim / 2) for team, source, _, lang, sim, *_ in labels]
    campaign.write("theirs.tsv", tsv(theirs, ("team", "lang", "toxic_sentence", "sim")))
    campaign.write("words.txt", b"rotten\n")
    campaign.write("system.py", SYSTEM.encode())
    campaign.write("rewrite.txt", b"Rewrite {text}")
    campaign.write("mine.py", b"def letters(outputs):\n    return list(map(len, outputs))\n")
    campaign.write("prompt.txt", b"do they agree {text1} and {text2}")
    pairs = [
        (a + b, label, mark) for a in "abcd" for b in "abcd" for label, mark in enumerate("xz")
    ]
    campaign.write("texts.tsv", tsv([(f"{w} {m}", at) for w, at, m in pairs], ("text", "toxic")))
    agreeing = [("a", word, f"{word} {mark}", "en", at, 1, 1) for word, at, mark in pairs]
    campaign.write("pairs.tsv", tsv(agreeing, LABELS))


def add_models(folder):
    tiny_models.save_network(folder / "bert", AutoModel, "bert")
    tiny_models.save_network(folder / "llama", AutoModelForCausalLM, "llama")
    tiny_models.embedder(folder / "similarity")
    shutil.rmtree(folder / "similarity.base")
    tiny_models.xcomet(folder / "fluency")


def write_single(campaign, url):
    add_inputs(campaign)
    add_models(campaign.root / "models")
    recipe = {"held_out": 0.3, "epochs": 1, "learning_rate": 0.003}
    adapter = {"kind": "judge", "base": "models/llama", "data": "pairs.tsv", "question": "content"}
    tuned = {"content": {"adapter": "trained/same"}, "toxicity": {"template": "prompt.txt"}}
    probes = {"toxicity": "trained/rude", "similarity": "models/similarity"}
    campaign.configure(
        protocol="pan2025",
        test_set="test.tsv",
        submissions="submissions",
        cache="cache",
        models={
            "toxicity": {"name": "trained/rude"},
            "similarity": {"name": "models/similarity"},
            "fluency": {"name": "models/fluency", "encoder": "models/fluency"},
        },
        metrics={"bleu": {"against": "source"}, "letters": {"function": "mine:letters"}},
        subsets=["length"],
        teams="teams.csv",
        human_labels="labels.tsv",
        outside_scores={"theirs": "theirs.tsv"},
        judges={
            "served": {"name": "scripted", "base_url": url, "retries": 0},
            "tuned": {"name": "models/llama", "chat": False, "ask_fluency": False, **tuned},
        },
        judge_rows=3,
        baselines={
            "delete": {"lexicon": "words.txt"},
            "mine": {"kind": "command", "command": "python3 system.py"},
            "declared": {"kind": "command", "command": "cat", "depends": ["words.txt"]},
            "sampled": {"kind": "llm", "base_url": url, "template": "rewrite.txt", "retries": 0},
        },
        metamorphic={
            "alpha": 0.9,
            "models": probes | {"fluency": "trained/rude"},
            "compare": {"words": {"similarity": "bleu"}},
        },
        statistics={"resamples": 100, "trials": 200},
        training={
            "rude": {"kind": "classifier", "base": "models/bert", "data": "texts.tsv"} | recipe,
            "same": adapter | {"template": "prompt.txt", "chat": False} | recipe,
        },
    )
    campaign.run(command="train")
    campaign.run("judge", "meta_eval", "metamorphic", "pdf", "figures")
    campaign.run(command="freeze")


def write_plural(campaign):
    phase = {"test_set": "../single/test.tsv", "submissions": "../single/submissions"}
    models = {"toxicity": "trained/rude", "similarity": "models/similarity"}
    campaign.configure(
        protocols=["pan2024", "lite", "lite2"],
        test_sets={"final": phase},
        cache="../single/cache",
        models={role: {"name": f"../single/{name}"} for role, name in models.items()},
        statistics={"resamples": 100, "trials": 200},
    )
    people = [word for name in ("ann", "bob", "cy") for word in ("--annotator", name)]
    campaign.call("annotate", *people, "--controls", "3")
    folder = campaign.root / "annotation/round1"
    for name in people[1::2]:
        rows = annotators.filled_rows(folder, name, simulated_labels, slips=0.1)
        annotators.send_back(folder, name, rows)
    campaign.configure(test_sets={"final": phase | {"human_labels": "annotation/round1"}})
    campaign.run()


def simulated_labels(item):
    output = item["output"]
    return 1 if "nice" in output else 0.5, "soup" not in output, "poor" not in output


def main():
    campaigns = SCRATCH / "campaigns"
    single, plural = (
        Campaign(campaigns / name).with_real_models() for name in ("single", "plural")
    )
    with chat_server(verdict) as server:
        write_single(single, server.url)
    write_plural(plural)
    with tarfile.open(HERE / "ad99031.tar.xz", "w:xz") as archive:
        for path in sorted(campaigns.glob("*/**/*")):
            if path.is_file() and not {".snakemake", "logs", "plan.json"} & set(path.parts):
                archive.add(path, path.relative_to(campaigns))
    pages = (OLD / "README.md", OLD / "config/README.md", *OLD.glob("docs/*.md"))
    shown = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in pages)))
    observed = {
        "names": sorted(set(detoxeval.__all__) & shown),
        "commands": {
            name: [word for word in words if word in shown or word.isdecimal()]
            for name, words in surface.commands().items()
        },
        "required": surface.required_parameters(),
        "signatures": {
            name: {key: place for key, place in parameters.items() if key in shown}
            for name, parameters in surface.signatures().items()
        },
        "command_outputs": surface.command_outputs(single.root, SCRATCH),
        "api_outputs": surface.api_outputs(single.root),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in observed.items())
    (HERE / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
