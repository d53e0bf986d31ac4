"""The baselines that are fine-tuned models: mT0, any sequence-to-sequence one, backtranslation."""

from collections.abc import Mapping

from detoxeval.baselines.systems import Generated, Surroundings
from detoxeval.config.baselines import Baseline
from detoxeval.core.errors import ConfigError
from detoxeval.core.findings import some
from detoxeval.core.specs import ModelSpec
from detoxeval.models.generation.base import ENGLISH, HINGLISH, TEXT
from detoxeval.models.resolved import ResolvedModel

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


def mt0(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """The task's mT0 baseline, which is told to detoxify by a prefix in each language."""
    prefixes = _for_each(languages, _MT0_PREFIXES | settings.prefixes, "prefixes")
    return _prefixed(settings, MT0, _LENGTH | _MT0_SEARCH, prefixes, around)


def seq2seq(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """Any sequence-to-sequence model. The default, ParaDetox's BART, is for English alone."""
    if (settings.name or PARADETOX_BART) == PARADETOX_BART and not settings.languages:
        languages = [lang for lang in languages if lang == "en"]
    prefixes = {lang: settings.prefixes.get(lang, settings.prefix) for lang in languages}
    return _prefixed(settings, PARADETOX_BART, _LENGTH, prefixes, around)


def backtranslation(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """The baseline that translates into English, detoxifies there, and translates back."""
    codes = _for_each(languages, _NLLB_CODES | settings.codes, "codes")
    names = {"weights": settings.detoxifier}
    if set(codes.values()) - {ENGLISH, HINGLISH}:
        names["translator"] = settings.translator
    if HINGLISH in codes.values():
        names["hinglish"] = settings.hinglish
    sources = {part: around.workspace.resolver.source(name) for part, name in names.items()}
    options = {"generation": _LENGTH | settings.generation}
    return Generated(ResolvedModel(kind="backtranslator", sources=sources, options=options), codes)


def _prefixed(
    settings: Baseline,
    default: str,
    search: Mapping[str, object],
    prefixes: Mapping[str, str],
    around: Surroundings,
) -> Generated:
    spec = ModelSpec("generator", settings.name or default, settings.revision)
    model = around.workspace.resolver.resolve(spec, generation={**search, **settings.generation})
    return Generated(model, {lang: prefix + TEXT for lang, prefix in prefixes.items()})


def _for_each(languages: list[str], table: Mapping[str, str], key: str) -> dict[str, str]:
    """Each language's entry in `table`. One that it lacks is an error that names the config key."""
    if unknown := [lang for lang in languages if lang not in table]:
        raise ConfigError(f"`{key}` lacks {some(unknown)}. Add it there, or list `languages`.")
    return {lang: table[lang] for lang in languages}
