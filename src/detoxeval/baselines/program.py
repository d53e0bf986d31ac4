"""A system under test that is a program of its own."""

import glob
import os
import re
import shlex
from itertools import pairwise
from pathlib import Path

from detoxeval.baselines.systems import Generated, Surroundings
from detoxeval.config.baselines import Baseline
from detoxeval.core.errors import ConfigError
from detoxeval.models.resolved import ResolvedModel


def command(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """The baseline that runs a command. Its identity includes the files that it depends on."""
    root = around.workspace.root
    words, paths = _words(settings), dependencies(settings, root)
    options = {
        "model": shlex.join(words),
        "command": words,
        "format": settings.format,
        "files": {
            name: around.workspace.resolver.digests.digest(path) for name, path in paths.items()
        },
    }
    remark = None
    if not paths:
        # The same words may mean another program in another campaign that shares the cache.
        options["folder"] = str(root.resolve())
        remark = "names no file, so a change to its program goes unnoticed. List it in `depends`."
    model = ResolvedModel(kind="command", sources={}, options=options, access={"cwd": str(root)})
    return Generated(model, {lang: lang for lang in languages}, remark)


def dependencies(settings: Baseline, root: Path) -> dict[str, Path]:
    """The paths whose change runs it again: `depends`, or the files, folders and modules named."""
    if settings.depends:
        return {name: root / Path(name).expanduser() for name in settings.depends}
    words = _words(settings)
    names = [name for word in words for name in (word, word.partition("=")[2], *word.split())]
    for module in (word.replace(".", "/") for flag, word in pairwise(words) if flag == "-m"):
        names += [f"{module}.py", module.partition("/")[0]]
    patterns = (glob.escape(os.path.expanduser(name)).replace("{lang}", "*") for name in names)  # noqa: PTH111
    existing = {name for pattern in patterns for name in glob.glob(pattern, root_dir=root)}  # noqa: PTH207
    campaign = root.resolve()
    # The interpreter says nothing of the system, and the campaign's own folder always changes.
    return {
        name: root / name
        for name in sorted(existing)
        if not (campaign.is_relative_to((root / name).resolve()) or _is_interpreter(name))
        and ((root / name).is_file() or (root / name).is_dir())
    }


def _is_interpreter(name: str) -> bool:
    return bool(re.fullmatch(r"python[\d.]*|(ba|z)?sh|env|perl|node|Rscript", Path(name).name))


def _words(settings: Baseline) -> list[str]:
    given = settings.command or ()
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise ConfigError(f"`command` cannot be split into words: {error}.") from None
    if not words:
        raise ConfigError("`command` is empty.")
    return words
