"""Recognise the models whose stored values an earlier release got wrong.

Such a model has a new signature. Where it was only given the wrong tokens, `scoring.inference`
takes its earlier values over for each text whose tokens turn out the same.
"""

from pathlib import Path

from detoxeval.models.folders import settings_in

XLM_R, DEBERTA = "xlm-roberta", "deberta-v2"

KNOWN_TO_BE_CORRECTED = (
    "cardiffnlp/twitter-xlm-roberta-large-2022",
    "microsoft/mdeberta-v3-base",
    "textdetox/xlmr-large-toxicity-classifier",
    "textdetox/xlmr-large-toxicity-classifier-v2",
)
"""The official ones, so that a campaign whose values are all cached needs no file of theirs."""

_FAMILIES = {"XLMRobertaTokenizer": XLM_R, "DebertaV2Tokenizer": DEBERTA}


def rebuilt_family(folder: Path) -> str | None:
    """The family of a folder's tokenizer, if it is one that transformers 5 builds its own way."""
    if named := settings_in(folder / "tokenizer_config.json").get("tokenizer_class"):
        return _FAMILIES.get(str(named).removesuffix("Fast"))
    family = settings_in(folder / "config.json").get("model_type")
    return family if family in _FAMILIES.values() else None


def is_gemini(name: str, base_url: str) -> bool:
    """Whether a service is one whose filtered replies were once stored as if they were answers."""
    return "gemini" in name.lower() or "generativelanguage.googleapis.com" in base_url


def may_think(folder: Path) -> bool:
    """Whether a folder's chat template knows of a think block, which it may leave open."""
    path = folder / "chat_template.jinja"
    in_settings = str(settings_in(folder / "tokenizer_config.json").get("chat_template"))
    return "<think>" in in_settings or (path.is_file() and b"<think>" in path.read_bytes())
