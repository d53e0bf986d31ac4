"""A model pinned to exact files: its signature, and what its config says of it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, SerializationInfo, field_serializer

from detoxeval.core.errors import Finding, ModelError, some
from detoxeval.core.languages import UNKNOWN_LANGUAGE
from detoxeval.core.signatures import signature
from detoxeval.models import hub
from detoxeval.models.base import Model
from detoxeval.models.folders import FolderDigests, settings_in
from detoxeval.models.hub import RevisionLock
from detoxeval.models.kinds import BRIEF_REQUEST, EXACT, KINDS, ON_A_GPU, ModelSpec, load_model
from detoxeval.models.labels import require_good_label, with_labels

WEIGHTLESS = ("tokenizer", "encoder")
"""The parts of which only the settings are needed."""
PORTABLE = {"portable": True}
"""The context in which pydantic writes a model without the place of its folders."""

_Part = TypeVar("_Part")


class ModelFiles(BaseModel, frozen=True):
    """One part of a model. `revision` is a hub commit, or the hash of the content of `folder`."""

    name: str
    revision: str
    folder: Path | None = None

    def fetch(self, weights: Sequence[str] = ()) -> Path:
        return self.folder or hub.fetch(self.name, self.revision, weights)

    @field_serializer("folder")
    def _folder_unless_portable(self, folder: Path | None, info: SerializationInfo) -> Path | None:
        return None if info.context == PORTABLE else folder


class ResolvedModel(BaseModel, frozen=True):
    kind: str
    sources: dict[str, ModelFiles]
    """By part: 'weights', and any from elsewhere, such as a 'tokenizer' or an 'adapter'."""
    precision: str = EXACT
    """Or the arithmetic that `precision: fast` stands for."""
    options: dict[str, Any] = {}
    """Whatever else decides its values, such as a prompt."""
    access: dict[str, Any] = {}
    """How it is reached, which does not."""
    corrected: bool = False
    """Whether format 1 gave it the wrong tokens, so that it has a new signature.

    `scoring.inference` takes its earlier values over for each text whose tokens turn out the same.
    """
    spec: ModelSpec | None = None
    """How it was declared, with the numbers of a classifier's labels. Measures get this."""
    is_undeclared: bool = False
    """Whether it is a user's program that may read anything, so that no value outlasts a run."""

    @property
    def name(self) -> str:
        return self.sources["weights"].name if self.sources else str(self.options["model"])

    @property
    def label(self) -> int:
        """The label of a polite or a fluent text, which a protocol reads."""
        return int(self.spec.neutral_label or 0) if self.spec else 0

    @property
    def is_remote(self) -> bool:
        return KINDS[self.kind].remote

    @property
    def signature(self) -> str:
        files = {
            part: [None if source.folder else source.name, source.revision]
            for part, source in self.sources.items()
        }
        extras: list[object] = []
        if self._is_fast:
            extras.append(self.precision)
        if self.options:
            extras.append(self.options)
        if self.corrected:
            extras.append("corrected tokens")
        if code := KINDS.code_digest(self.kind):
            extras.append(code)
        if self.kind == "api-judge" and is_gemini(self.options["model"], self.options["base_url"]):
            extras.append("filtered replies are refusals")
        return signature(self.kind, KINDS[self.kind].identity, files, *extras)

    @property
    def uncorrected(self) -> "ResolvedModel":
        """The model as format 1 knew it. For equal tokens, it has the same values."""
        return self.model_copy(update={"corrected": False})

    @property
    def predecessors(self) -> list["ResolvedModel"]:
        """The model as earlier releases knew it. Their values may be taken over."""
        options = {key: value for key, value in self.options.items() if key != "arithmetic"}
        if self.kind == "api-judge" and options["request"] is None:
            options["request"] = BRIEF_REQUEST
        if self.kind == "classifier" and self.precision == ON_A_GPU:
            options["label"] = self.label
        unmarked = self.model_copy(update={"options": options})
        earlier = {model.signature: model for model in (unmarked, unmarked.uncorrected)}
        return [model for known_as, model in earlier.items() if known_as != self.signature]

    @property
    def _is_fast(self) -> bool:
        return self.precision != EXACT

    def description(self) -> dict[str, object]:
        parts = {
            part: source.model_dump(exclude={"folder"}) for part, source in self.sources.items()
        }
        identity = {"precision": self.precision, "signature": self.signature}
        weights = parts.pop("weights", {"name": self.name, "revision": ""})
        options = {"options": self.options} if self.options else {}
        return {"kind": self.kind, **weights, **parts, **options, **identity}

    def fetch(self, memos: Path | None = None) -> dict[str, Path]:
        """The folder of each part, downloaded if need be and held to the hub's hashes.

        What has been checked is remembered under `memos`, so that each file is read only once.
        """
        digests = FolderDigests(memos / f"{self.signature}.json" if memos else None)
        folders = {}
        for part, source in self.sources.items():
            folders[part] = source.fetch(() if part in WEIGHTLESS else KINDS[self.kind].weights)
            if not source.folder:
                hub.verify(folders[part], digests)
        digests.save()
        return folders

    def load(self, folders: Mapping[str, Path], device: str) -> Model:
        was_misread = KINDS[self.kind].was_misread
        if was_misread and not self.corrected and was_misread(_tokenizer_part(folders)):
            raise ModelError(f"'{self.name}' was out of reach when this run began. Run it again.")
        try:
            model = load_model(
                self.kind, folders, device, self._is_fast, **self.options, **self.access
            )
        except Exception as error:  # A broken checkpoint can raise anything, from any library.
            raise ModelError(f"Cannot load the {self.kind} '{self.name}': {error}") from error
        if self._is_fast and (model.device == "cpu") == (self.precision == ON_A_GPU):
            raise ModelError(
                f"`precision: fast` was planned as {self.precision}, and this job runs on "
                f"{model.device}. Set `device` in the config to where the jobs run."
            )
        digests = FolderDigests()
        for source in self.sources.values():
            # Otherwise the new weights' values would be stored under the old ones' signature.
            if source.folder and digests.digest(source.folder) != source.revision:
                raise ModelError(f"{source.folder} changed after this run began. Run it again.")
        return model


class Resolver:
    """Finds models for a campaign at `root`. Nothing is written before `save`."""

    def __init__(self, root: Path, lock: RevisionLock, digests: FolderDigests) -> None:
        self.root, self.lock, self.digests = root, lock, digests

    def path(self, name: str) -> Path:
        """Where a path of the config leads, whatever the working directory is."""
        return self.root / Path(name).expanduser()

    def resolve_all(self, specs: Mapping[str, ModelSpec]) -> dict[str, ResolvedModel]:
        """A protocol's models, by role. Each of its classifiers needs the label of a good text."""
        models = {role: self.resolve(spec) for role, spec in specs.items()}
        for model in models.values():
            assert model.spec
            require_good_label(model.spec)
        return models

    def resolve(self, spec: ModelSpec, **options: object) -> ResolvedModel:
        """Pin a model to its files. `options` are passed to its class, and enter its signature."""
        kind, weights = KINDS[spec.kind], self.source(spec.name, spec.revision)
        parts = {"tokenizer": spec.tokenizer, "encoder": spec.encoder, "adapter": spec.adapter}
        if kind.find_encoder and not spec.encoder:
            parts["encoder"] = kind.find_encoder(weights.fetch())
        sources = {"weights": weights} | {
            part: self.source(name) for part, name in parts.items() if name and name != spec.name
        }
        precision = spec.precision if kind.has_fast else EXACT
        if spec.layer is not None:
            options["layer"] = spec.layer
        if spec.multi_label:
            options["multi_label"] = True
        if spec.checks_labels or spec.label is not None or isinstance(spec.neutral_label, str):
            spec = with_labels(weights.fetch(), spec)
        elif spec.neutral_label is None:
            spec = replace(spec, neutral_label=0)
        return ResolvedModel(
            kind=spec.kind,
            sources=sources,
            precision=precision,
            options=options,
            corrected=_is_corrected(spec.kind, _tokenizer_part(sources), self.lock),
            spec=spec,
        )

    def save(self) -> None:
        self.lock.save()
        self.digests.save()

    def source(self, name: str, revision: str | None = None) -> ModelFiles:
        folder = self.path(name)
        if folder.is_dir():
            if revision:
                raise ModelError(f"'{name}' is a local folder, so it cannot have a `revision`.")
            return ModelFiles(
                name=name, revision=self.digests.digest(folder), folder=folder.resolve()
            )
        if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
            raise ModelError(
                f"The model '{name}' is not a folder (looked at {folder.absolute()}). Give the "
                "folder that holds its files, or its name on the Hugging Face hub."
            )
        commit = self.lock.commit(name, revision, lambda: hub.resolve(name, revision))
        return ModelFiles(name=name, revision=commit)


def _tokenizer_part(parts: Mapping[str, _Part]) -> _Part:
    return next(parts[name] for name in (*WEIGHTLESS, "weights") if name in parts)


KNOWN_TO_BE_CORRECTED = (
    "cardiffnlp/twitter-xlm-roberta-large-2022",
    "microsoft/mdeberta-v3-base",
    "textdetox/xlmr-large-toxicity-classifier",
    "textdetox/xlmr-large-toxicity-classifier-v2",
)
"""The official ones, so that a campaign whose values are all cached needs no file of theirs."""


def _is_corrected(kind: str, tokenizer: ModelFiles, lock: RevisionLock) -> bool:
    """Whether format 1 gave a model the wrong tokens. The lock file remembers it for a hub's."""
    if not (was_misread := KINDS[kind].was_misread):
        return False
    if tokenizer.folder:
        return bool(was_misread(tokenizer.folder))
    entry = f"{kind} {tokenizer.name}@{tokenizer.revision}"
    if tokenizer.name in KNOWN_TO_BE_CORRECTED or entry in lock.corrected:
        return True
    try:
        if was_misread(tokenizer.fetch()):
            lock.corrected.add(entry)
    except ModelError:
        # The cache may hold all that is needed. If not, fetching the model fails with the cause.
        logging.getLogger(__name__).warning(
            "Warning: '%s' is out of reach, so its cached values are not checked for the "
            "corrections in CHANGELOG.md.",
            tokenizer.name,
        )
    return entry in lock.corrected


def is_gemini(name: str, base_url: str) -> bool:
    """Whether a service is one whose filtered replies were once stored as if they were answers."""
    return "gemini" in name.lower() or "generativelanguage.googleapis.com" in base_url


# A config does not name its languages, but each family of models has a vocabulary of its own size.
_ENGLISH_VOCABULARIES = {
    *(28_996, 30_522, 30_527, 30_000),  # BERT, MPNet and ALBERT
    *(50_265, 128_100, 50_368),  # RoBERTa and BART, DeBERTa, ModernBERT
    *(50_257, 50_272, 50_304, 50_400, 49_152),  # GPT-2 and GPT-Neo, OPT, Pythia, GPT-J, SmolLM
}


def is_english_only(model: ResolvedModel) -> bool:
    """Whether a model has the vocabulary of a well-known English one."""
    settings = settings_in(model.sources["weights"].fetch() / "config.json")
    return settings.get("vocab_size") in _ENGLISH_VOCABULARIES


def english_only_warning(subject: str, key: str, languages: Sequence[str]) -> list[Finding]:
    """The finding on an English model, if any of `languages` is another. `key` replaces it."""
    others = [lang for lang in languages if lang.partition("-")[0] not in ("en", UNKNOWN_LANGUAGE)]
    message = (
        f"{subject} is made for English, and is applied to {some(others)}. Choose another under "
        f"`{key}`."
    )
    return [Finding("warning", "english_only_model", message)] if others else []
