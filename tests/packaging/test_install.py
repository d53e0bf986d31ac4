"""The package as users get it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from support.campaigns import Campaign

CHECKOUT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--quiet")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, whatever has been committed."""
    root = tmp_path_factory.mktemp("repository")
    for name in ("src", "workflow", "resources", "envs"):
        shutil.copytree(CHECKOUT / name, root / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, root)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "--all"], [*author, "commit", "--message", "Test"]):
        run("git", *words, cwd=root)
    return root


def wheel(repository, folder):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository)
    (built,) = folder.glob("*.whl")
    shipped = set(zipfile.ZipFile(built).namelist())
    tracked = run("git", "ls-files", "src", "workflow", cwd=repository).splitlines()
    files = (name for name in tracked if not (repository / name).is_symlink())
    assert {f"detoxeval/{name.removeprefix('src/detoxeval/')}" for name in files} <= shipped
    assert "detoxeval/workflow/envs/comet.yaml" in shipped
    return built


@pytest.mark.hub
@pytest.mark.workflow
@pytest.mark.xdist_group("install")
@pytest.mark.parametrize(
    "form", [wheel, lambda root, _: f"git+{root.as_uri()}"], ids=["wheel", "git"]
)
def test_it_installs_and_scores_the_example(form, repository, example, tmp_path):
    # The libraries are borrowed by path, which leaves out the checkout's own editable install.
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    run(*PIP, "--python", home / "bin/python", "install", "--no-deps", form(repository, tmp_path))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = {"cwd": tmp_path, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    found = run(home / "bin/python", "-c", "import detoxeval; print(detoxeval.WORKFLOW)", **options)
    assert Path(found.strip()).is_relative_to(home.resolve())
    run(home / "bin/detoxeval", "init", "demo", "--example", **options)
    # One team's English is new, which is enough to load the model.
    shutil.copytree(example / "cache", tmp_path / "demo/cache")
    careful = tmp_path / "demo/resources/submissions/careful.tsv"
    careful.write_text(careful.read_text().replace(".\ten\n", "!\ten\n"))
    assert "careful" in run(home / "bin/detoxeval", "run", "-d", "demo", **options)
    (model,) = Campaign(tmp_path / "demo").record()["models"].values()
    assert model["computed"] > 0


def test_help_imports_no_heavy_library():
    code = "import sys, detoxeval.cli.app; print(*sys.modules)"
    heavy = {"torch", "polars", "numpy", "pydantic", "snakemake", "transformers"}
    assert not heavy & set(run(sys.executable, "-c", code).split())
