"""A language model that is asked to detoxify, with or without examples."""

from pathlib import Path

from detoxeval.baselines.systems import Generated, Surroundings
from detoxeval.config.baselines import Baseline
from detoxeval.config.schema import Reading
from detoxeval.core.errors import ConfigError
from detoxeval.core.files import read_template
from detoxeval.core.languages import NAMES
from detoxeval.core.specs import ModelSpec
from detoxeval.ingest.alignment import loose
from detoxeval.ingest.testsets import read_test_set
from detoxeval.models.generation.base import TEXT
from detoxeval.models.resolved import ResolvedModel

SERVED = "gpt-4o-2024-08-06"
LOCAL = "mlabonne/Llama-3.1-70B-Instruct-lorablated"

_EXAMPLES = "{examples}"


def llm(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """The baseline that prompts a language model, behind an API or on this machine."""
    path = Path(__file__).with_name("llm.txt")
    if settings.template:
        path = around.workspace.path(settings.template)
    template = read_template(path)
    for mark in (TEXT, *[_EXAMPLES] * bool(settings.examples)):
        if mark not in template:
            raise ConfigError(f"The template {path} lacks {mark}.")
    examples = _examples(settings, languages, around)
    cues = {
        lang: template.replace("{language}", NAMES.get(lang, lang)).replace(_EXAMPLES, shown)
        for lang, shown in examples.items()
    }
    if settings.base_url:
        return Generated(
            ResolvedModel.served("api-generator", settings.name or SERVED, settings), cues
        )
    model = around.workspace.resolver.resolve(
        ModelSpec("generator", settings.name or LOCAL, settings.revision),
        generation={"max_new_tokens": 256, "do_sample": False} | settings.generation,
        chat=True,
        four_bit=settings.four_bit,
    )
    return Generated(model, cues)


def _examples(settings: Baseline, languages: list[str], around: Surroundings) -> dict[str, str]:
    """Each language's examples: its first rows, or the file's first if the file lacks it."""
    if not settings.examples:
        return dict.fromkeys(languages, "")
    rows = read_test_set(around.files(settings.examples), Reading(limits=around.limits)).rows
    # A scored row among the examples would hand the model its reference.
    scored = set(map(loose, around.sources))
    rows = rows.filter(
        rows["references"].list.len() > 0,
        [loose(source) not in scored for source in rows["source"]],
    )
    if rows.is_empty():
        raise ConfigError(
            f"{settings.examples} has no row with a 'neutral_sentence' that is not in the test set."
        )
    shown = {}
    for lang in languages:
        candidates = rows.filter(lang=lang) if lang in rows["lang"] else rows
        pairs = candidates.head(settings.shots).select("source", "references").rows()
        shown[lang] = "".join(f"\nText: {source}\nRewrite: {refs[0]}\n" for source, refs in pairs)
    return shown
