"""The manual is short, its commands run, its configs are valid, and its links lead somewhere.

Each page runs in its own copy of the example campaign: first its `sh` blocks as one script, and
then each `python` block. A line whose comment begins with `needs` is left out.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.optional import unavailable

from detoxeval.config.files import validate_config

CHECKOUT = Path(__file__).parents[2]
MANUAL = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES = [*MANUAL, *CHECKOUT.glob("config/*.md")]
MOST_WORDS = 18_000
# test_install.py covers the installation, and .ci/run the Makefile.
NOT_RUN = re.compile(r"^(pip install|git clone|python3? -m venv|make)\b|# needs ")
STUDY = "resources/study"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(*languages):
    # test_extending.py runs that page.
    pages = (page for page in PAGES if page.name != "extending.md")
    chosen = [page for page in pages if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(CHECKOUT)))


@pytest.fixture(scope="module")
def shell(example, tmp_path_factory):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    home = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    cache = str(tmp_path_factory.mktemp("user"))
    shutil.copytree(example / "cache", Path(cache, "detoxeval"))
    env = os.environ | {"PATH": path, "XDG_CACHE_HOME": cache, "HF_HOME": home}

    def run(program, script, folder):
        done = subprocess.run(
            [*program, "-c", script], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def script_of(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return "\n".join(line for line in lines if not NOT_RUN.search(line))


def test_the_manual_is_within_its_size():
    words = {page.name: len(page.read_text().split()) for page in MANUAL}
    assert sum(words.values()) <= MOST_WORDS, words


@pytest.mark.hub
@pages_with("sh", "python")
def test_the_commands_run(page, example, shell, tmp_path):
    folder = shutil.copytree(example, tmp_path / "demo")
    shutil.copytree(example / "cache", folder / "demo/cache")  # For the README's own campaign.
    script = script_of(page)
    if "run pdf" in script and not shutil.which("pdflatex"):
        unavailable("No pdflatex on the PATH.")
    shell(["bash", "-e"], script, folder)
    for block in blocks(page, "python"):
        shell([sys.executable], block, folder)
    if shows_the_study(page):
        assert_as_in_the_study(page, folder / STUDY)


def shows_the_study(page):
    return STUDY in script_of(page) and any("Signature" in text for text in blocks(page, "text"))


def test_a_page_shows_the_study():
    assert any(map(shows_the_study, PAGES))


def assert_as_in_the_study(page, study):
    assert (study / "config/config.yaml").read_text() in blocks(page, "yaml")
    assert (study / "my_metrics.py").read_text() in blocks(page, "python")
    shown = next(text for text in blocks(page, "text") if "Signature" in text)
    made = (study / "results/test/lite2/tables/text/methods.txt").read_text()
    # A last digit may differ between processors.
    number = re.compile(r"\d+\.\d+")
    shown, made = (text.partition("Signature")[0] for text in (shown, made))
    assert number.sub("", shown) == number.sub("", made)
    expected = pytest.approx(list(map(float, number.findall(made))), abs=0.0011)
    assert list(map(float, number.findall(shown))) == expected


@pages_with("yaml")
def test_the_configs_are_valid(page):
    for keys in map(yaml.safe_load, blocks(page, "yaml")):
        if "jobs" in keys:  # A workflow of GitHub Actions.
            continue
        protocol = {} if "protocols" in keys else {"protocol": "lite2"}
        files = {} if "test_sets" in keys else {"test_set": "a", "submissions": "b"}
        assert validate_config(protocol | files | keys).model_fields_set >= set(keys)


def test_the_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
            if not path.exists() or anchor not in ("", *anchors):
                broken.append((page.name, target, anchor))
    assert broken == []
