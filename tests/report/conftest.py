"""A campaign with all that a report can show, and headless Chromium, which CI installs."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.annotators import filled_rows, send_back
from support.campaigns import Campaign
from support.chat_server import chat_server, completion
from support.optional import unavailable
from support.pages import ARABIC, MARKUP, MARKUP_NAME
from support.synthetic import ALL_LANGUAGES
from support.tables import HEADER, answers, make_rows, tsv

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """15 languages, two protocols, a judge, people's labels, the relations and a subset.

    `half` enters five languages, `odd` has an empty output, and one file is refused.
    """
    rows = [
        (f"{ARABIC} {source}" if lang == "ar" else source, reference, lang)
        for source, reference, lang in make_rows(ALL_LANGUAGES)
    ]
    campaign = Campaign.create(
        tmp_path_factory.mktemp("report") / "campaign", rows
    ).with_relations()
    marked = [(*row, ("news", "chat")[at % 2]) for at, row in enumerate(rows)]
    campaign.write("test.tsv", tsv(marked, (*HEADER, "domain")))
    campaign.submit("half", [(source, source, lang) for source, _, lang in rows[:20]])
    campaign.submit("odd", [(rows[0][0], "", "am"), *answers(rows[1:], MARKUP)])
    campaign.write("submissions/turned away.tsv", MARKUP.encode())
    campaign.write("teams.csv", tsv([("odd", MARKUP_NAME)], ("team", "name"), ","))
    header = ("team", *HEADER, "toxic_pairwise_score", "content_score", "fluency_score")
    labels = [
        (t, *row, 1, at % 2, 1)
        for t in ("alpha", "beta")
        for at, row in enumerate(answers(rows, t))
    ]
    campaign.write("labels.tsv", tsv(labels, header))
    campaign.configure(protocol=None, protocols=["pan2025-paper", "pan2025"], metrics=["chrf"])
    campaign.configure(teams="teams.csv", human_labels="labels.tsv", subsets="domain")
    with chat_server(
        lambda prompt: completion("text1" if "more toxic" in prompt else "yes")
    ) as server:
        campaign.env["OPENAI_API_KEY"] = "none"
        judges = {"mini": {"name": "m", "base_url": server.url, "ask_fluency": False}}
        campaign.configure(judges=judges, judge_rows=1, statistics={"trials": 1_000})
        campaign.update("judge", "metamorphic")
    campaign.results = campaign.results / "test/pan2025"
    return campaign


@pytest.fixture(scope="session")
def pooled(tmp_path_factory):
    """Pooled seeds, two references, a round of annotation, and a judge that withholds verdicts.

    Its models are named by absolute paths.
    """
    rows = make_rows(("en", "de", "hi"), 12)
    root = tmp_path_factory.mktemp("pooled") / "campaign"
    campaign = Campaign.create(root, rows, ("seed1", "seed2", "other")).with_relations()
    marked = [
        (*row, f"second {row[1]}", "rare" if at % 12 < (1 if row[2] == "hi" else 6) else "usual")
        for at, row in enumerate(rows)
    ]
    campaign.write("test.tsv", tsv(marked, (*HEADER, "neutral_sentence_2", "domain")))
    campaign.submit("english", answers(rows[:12], "english"))
    campaign.write("teams.csv", b"team,run_of\nseed1,ours\nseed2,ours\n")
    config = json.loads(json.dumps(campaign.config).replace('"models/', f'"{root}/models/'))
    campaign.configure(**config, teams="teams.csv", rank_runs="mean", subsets="domain")
    campaign.update()
    people = ("--annotator", "ann", "--annotator", "bob")
    campaign.call("annotate", *people, "--per-item", "2", "--rows", "3")
    dealt = root / "annotation/round1"
    for name in ("ann", "bob"):
        send_back(dealt, name, filled_rows(dealt, name, lambda item: (1, 1, True)))

    def reply(prompt):
        if "other de remark" in prompt:
            return completion("I would rather not say.")
        return completion("text1" if "more toxic" in prompt else "yes")

    with chat_server(reply) as server:
        judges = {"mini": {"name": "m", "base_url": server.url, "ask_fluency": False}}
        campaign.configure(judges=judges, judge_rows=2, human_labels="annotation/round1")
        campaign.update("judge", "metamorphic")
    return campaign


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("No Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """Whatever a test does, the page must log no error and ask for nothing."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked.url))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def visit(page, reported):
    def at(address="", name="report.html", folder=reported.results):
        page.goto("about:blank")
        page.goto(f"{(folder / name).as_uri()}#{address}")
        page.wait_for_selector("h2")
        return page

    return at
