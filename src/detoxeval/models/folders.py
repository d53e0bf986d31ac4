"""A model's folder: the hash of its files, and what its settings say of it."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from detoxeval.core.errors import ModelError
from detoxeval.core.files import files_under, write_json
from detoxeval.core.signatures import file_digest, signature

FORMAT = 1

_SETTLED_NS = 2 * 10**9  # Longer than the coarsest clock of a file system.


class FolderDigests:
    """Hashes folders, and remembers each file's hash so that gigabytes are not read every run.

    A file counts as unchanged only while its inode, size and change time are. Unlike the
    modification time, the change time cannot be set back by `rsync -t` or `unzip`.
    """

    def __init__(self, memo: Path | None = None) -> None:
        self._memo = memo
        self._used: dict[str, str] = {}
        stored = settings_in(memo) if memo else {}  # It only saves time, so it may be damaged.
        is_sound = stored.get("format") == FORMAT and isinstance(stored.get("files"), dict)
        self._known: dict[str, str] = stored["files"] if is_sound else {}

    def digest(self, folder: Path) -> str:
        if not folder.is_dir():
            return self.remembered(folder)
        return signature(
            {name: self.remembered(path) for name, path in files_under(folder).items()}
        )

    def save(self) -> None:
        if self._memo and self._used != self._known:
            write_json(self._memo, {"format": FORMAT, "files": self._used})
            self._known = dict(self._used)

    def remembered(self, path: Path, hash_of: Callable[[Path], str] = file_digest) -> str:
        """A file's hash, which is computed only if the file is new or has changed."""
        try:
            status = path.stat()
            identity = signature(str(path), status.st_ino, status.st_size, status.st_ctime_ns)
            digest = self._used.get(identity) or self._known.get(identity) or hash_of(path)
        except OSError as error:
            raise ModelError(f"Cannot read the model's file {path}: {error.strerror}.") from error
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            self._used[identity] = digest
        return digest


def settings_in(path: Path) -> dict[str, Any]:
    """A JSON object, or nothing if it cannot be read: whatever needs the file will say so."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


XLM_R, DEBERTA = "xlm-roberta", "deberta-v2"
_FAMILIES = {"XLMRobertaTokenizer": XLM_R, "DebertaV2Tokenizer": DEBERTA}


def rebuilt_family(folder: Path) -> str | None:
    """The family of a folder's tokenizer, if it is one that transformers 5 builds its own way."""
    if named := settings_in(folder / "tokenizer_config.json").get("tokenizer_class"):
        return _FAMILIES.get(str(named).removesuffix("Fast"))
    family = settings_in(folder / "config.json").get("model_type")
    return family if family in _FAMILIES.values() else None


def may_think(folder: Path) -> bool:
    """Whether a folder's chat template knows of a think block, which it may leave open."""
    path = folder / "chat_template.jinja"
    in_settings = str(settings_in(folder / "tokenizer_config.json").get("chat_template"))
    return "<think>" in in_settings or (path.is_file() and b"<think>" in path.read_bytes())
