"""The kinds of baseline: each is a function from its settings to a system."""

import logging
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.baselines.config import Baseline
from detoxeval.baselines.systems import Generated, Rule, System
from detoxeval.config.schema import Limits, Reading
from detoxeval.core.errors import ConfigError, InputError, some
from detoxeval.core.files import read_template
from detoxeval.core.languages import NAMES
from detoxeval.ingest.alignment import loose
from detoxeval.ingest.reader import read_lexicon
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File, upload_digest
from detoxeval.models.generation import ENGLISH, HINGLISH, TEXT
from detoxeval.models.kinds import ModelSpec
from detoxeval.models.resolved import ResolvedModel
from detoxeval.workspace.folder import Workspace


@dataclass(frozen=True)
class Setup:
    """All that one baseline is made from."""

    name: str
    settings: Baseline
    languages: list[str]
    """Those of the test set that it is to answer."""
    sources: Collection[str]
    """The test set's."""
    workspace: Workspace
    limits: Limits

    def files(self, location: str) -> list[File]:
        return self.workspace.files(location, self.limits)

    def generator(self, default: str, generation: dict[str, Any], **form: bool) -> ResolvedModel:
        """The model that the settings name. Their `generation` adds to the one given here."""
        spec = ModelSpec("generator", self.settings.name or default, self.settings.revision)
        generation = generation | self.settings.generation
        return self.workspace.resolver.resolve(spec, generation=generation, **form)

    def for_each_language(self, table: Mapping[str, str], key: str) -> dict[str, str]:
        """Each language's entry in `table`, to which the config adds under `key`."""
        if unknown := [lang for lang in self.languages if lang not in table]:
            raise ConfigError(f"`{key}` lacks {some(unknown)}. Add it there, or list `languages`.")
        return {lang: table[lang] for lang in self.languages}


def duplicate(setup: Setup) -> Rule:
    """The baseline that copies each source."""
    return Rule("duplicate", setup.languages, lambda source, _: source)


def delete(setup: Setup) -> Rule:
    """The baseline that drops a lexicon's words."""
    files = setup.files(setup.settings.lexicon)
    lexicon = cache(lambda: read_lexicon(files, setup.limits))
    identity = f"delete {upload_digest(files)}"
    return Rule(identity, setup.languages, lambda source, lang: without(lexicon(), source, lang))


def without(lexicon: Collection[str], text: str, lang: str) -> str:
    """Drop the lexicon's words. As in the task's baseline, words are lower-cased and it is not."""
    if lang == "zh":
        return "".join(word for word in _jieba().cut(text) if word not in lexicon)
    return " ".join(word for word in re.split(r"\s+", text) if word.lower() not in lexicon)


@cache
def _jieba() -> Any:
    import jieba

    jieba.setLogLevel(logging.WARNING)
    segmenter = jieba.Tokenizer()
    # Built in memory. Left alone, jieba trusts a file of a fixed name in the shared /tmp.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter


PARADETOX_BART = "s-nlp/bart-base-detox"
MT0 = "s-nlp/mt0-xl-detox-orpo"

_LENGTH = {"max_new_tokens": 128}
# The task splits the beams into 5 diverse groups, a search that transformers no longer has.
_MT0_SEARCH = {"num_beams": 10, "repetition_penalty": 1.2, "no_repeat_ngram_size": 3}
_MT0_PREFIXES = {
    "am": "መርዝ መርዝ: ",
    "ar": "إزالة السموم: ",
    "de": "Entgiften: ",
    "en": "Detoxify: ",
    "es": "Desintoxicar: ",
    "fr": "Désintoxiquer:",
    "he": "לְסַלֵק רַעַל: ",
    "hi": "विषहरण: ",
    "hin": "Detoxify: ",
    "it": "Disintossicare: ",
    "ja": "解毒: ",
    "ru": "Детоксифицируй: ",
    "tt": "Токсиннарны чыгару: ",
    "uk": "Детоксифікуй: ",
    "zh": "排毒：",
}
_NLLB_CODES = {
    "am": "amh_Ethi",
    "ar": "arb_Arab",
    "de": "deu_Latn",
    "en": ENGLISH,
    "es": "spa_Latn",
    "fr": "fra_Latn",
    "he": "heb_Hebr",
    "hi": "hin_Deva",
    "hin": HINGLISH,
    "it": "ita_Latn",
    "ja": "jpn_Jpan",
    "ru": "rus_Cyrl",
    "tt": "tat_Cyrl",
    "uk": "ukr_Cyrl",
    "zh": "zho_Hans",
}


def mt0(setup: Setup) -> Generated:
    """The task's mT0 baseline, which is told to detoxify by a prefix in each language."""
    prefixes = setup.for_each_language(_MT0_PREFIXES | setup.settings.prefixes, "prefixes")
    cues = {lang: prefix + TEXT for lang, prefix in prefixes.items()}
    return Generated(setup.generator(MT0, _LENGTH | _MT0_SEARCH), cues)


def seq2seq(setup: Setup) -> Generated:
    """Any sequence-to-sequence model. The default, ParaDetox's BART, is for English alone."""
    settings, languages = setup.settings, setup.languages
    if (settings.name or PARADETOX_BART) == PARADETOX_BART and not settings.languages:
        languages = [lang for lang in languages if lang == "en"]
    cues = {lang: settings.prefixes.get(lang, settings.prefix) + TEXT for lang in languages}
    return Generated(setup.generator(PARADETOX_BART, _LENGTH), cues)


def backtranslation(setup: Setup) -> Generated:
    """The baseline that translates into English, detoxifies there, and translates back."""
    settings = setup.settings
    codes = setup.for_each_language(_NLLB_CODES | settings.codes, "codes")
    names = {"weights": settings.detoxifier}
    if set(codes.values()) - {ENGLISH, HINGLISH}:
        names["translator"] = settings.translator
    if HINGLISH in codes.values():
        names["hinglish"] = settings.hinglish
    sources = {part: setup.workspace.resolver.source(name) for part, name in names.items()}
    options = {"generation": _LENGTH | settings.generation}
    return Generated(ResolvedModel(kind="backtranslator", sources=sources, options=options), codes)


ONCE_THE_DEFAULT = "gpt-4o-2024-08-06"
"""Earlier releases asked it where an API had no `name`. Its outputs still serve."""
LOCAL = "mlabonne/Llama-3.1-70B-Instruct-lorablated"

_EXAMPLES = "{examples}"


def llm(setup: Setup) -> Generated:
    """The baseline that prompts a language model, behind an API or on this machine."""
    settings, path = setup.settings, Path(__file__).with_name("llm.txt")
    if settings.template:
        path = setup.workspace.path(settings.template)
    template = read_template(path)
    for mark in (TEXT, _EXAMPLES) if settings.examples else (TEXT,):
        if mark not in template:
            raise ConfigError(f"The template {path} lacks {mark}.")
    cues = {
        lang: template.replace("{language}", NAMES.get(lang, lang)).replace(_EXAMPLES, shown)
        for lang, shown in _examples(setup).items()
    }
    if settings.base_url:
        unnamed = (
            f"'baselines.{setup.name}' needs the `name` of a model, since vendors retire theirs. "
            "CHANGELOG.md names the model of an earlier release's outputs."
        )
        served = settings.served("api-generator", settings.name or ONCE_THE_DEFAULT)
        return Generated(served, cues, None if settings.name else unnamed)
    greedy = {"max_new_tokens": 256, "do_sample": False}
    model = setup.generator(LOCAL, greedy, chat=True, four_bit=settings.four_bit)
    return Generated(model, cues)


def _examples(setup: Setup) -> dict[str, str]:
    """Each language's examples: its first rows, or the file's first if the file lacks it."""
    settings = setup.settings
    if not settings.examples:
        return dict.fromkeys(setup.languages, "")
    rows = read_test_set(setup.files(settings.examples), Reading(limits=setup.limits)).rows
    # A scored row among the examples would hand the model its reference.
    scored = set(map(loose, setup.sources))
    rows = rows.filter(
        rows["references"].list.len() > 0,
        [loose(source) not in scored for source in rows["source"]],
    )
    if rows.is_empty():
        raise ConfigError(
            f"{settings.examples} has no row with a 'neutral_sentence' that is not in the test set."
        )
    shown = {}
    for lang in setup.languages:
        candidates = rows.filter(lang=lang) if lang in rows["lang"] else rows
        pairs = candidates.head(settings.shots).select("source", "references").rows()
        shown[lang] = "".join(f"\nText: {source}\nRewrite: {refs[0]}\n" for source, refs in pairs)
    return shown


def command(setup: Setup) -> Generated:
    """The baseline that runs a command: in every run, or when a file under `depends` changes."""
    settings, workspace = setup.settings, setup.workspace
    words = _words(settings)
    digests = workspace.resolver.digests
    options = {
        "model": shlex.join(words),
        "command": words,
        "format": settings.format,
        "files": {name: digests.digest(workspace.path(name)) for name in settings.depends or ()},
    }
    model = ResolvedModel(
        kind="command",
        sources={},
        options=options,
        access={"cwd": str(workspace.root)},
        is_undeclared=settings.depends is None,
    )
    return Generated(model, {lang: lang for lang in setup.languages})


def _words(settings: Baseline) -> list[str]:
    given = settings.command or ()
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise ConfigError(f"`command` cannot be split into words: {error}.") from None
    if not words:
        raise ConfigError("`command` is empty.")
    return words


KINDS: dict[str, Callable[[Setup], System]] = {
    "duplicate": duplicate,
    "delete": delete,
    "backtranslation": backtranslation,
    "mt0": mt0,
    "seq2seq": seq2seq,
    "llm": llm,
    "command": command,
}


def get_system(
    name: str, settings: Baseline, rows: pl.DataFrame, workspace: Workspace, limits: Limits
) -> System:
    """The baseline that the config calls `name`, for a test set's `rows`."""
    present = sorted(set(rows["lang"]))
    languages = [lang for lang in present if lang in (settings.languages or present)]
    setup = Setup(name, settings, languages, set(rows["source"]), workspace, limits)
    try:
        return KINDS[settings.kind](setup)
    except (ConfigError, InputError) as error:
        raise ConfigError(f"'baselines.{name}' cannot be used. {error}") from error


def local_inputs(settings: Baseline, root: Path) -> list[Path]:
    """The files and folders, besides models, that decide its outputs."""
    names = (settings.lexicon, settings.template, settings.examples, *(settings.depends or ()))
    return [root / Path(name).expanduser() for name in names if name]
