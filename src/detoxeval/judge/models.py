"""From a judge's settings to the model that answers one question, with a fitting adapter."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, ModelError
from detoxeval.judge.config import Judge, QuestionChoice
from detoxeval.judge.questions import TRAINED_TEMPLATE, TRAINING_RECORD, Question
from detoxeval.models.kinds import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU, ModelSpec
from detoxeval.models.resolved import ModelFiles, ResolvedModel, Resolver

_NEEDS_ITS_PROMPT = "textdetox/llama-pairwise-"


def judge_model(
    label: str, config: Config, question: Question, resolver: Resolver
) -> ResolvedModel:
    """The model, with its prompt, by which the judge named `label` answers one question."""
    judge = config.judges[label]
    choice: QuestionChoice = getattr(judge, question.name, QuestionChoice())
    name = choice.name or judge.name
    if name is None:
        raise ConfigError(
            f"'judges.{label}' is to be asked about {question.name}, and has no model for it."
        )
    template = question.template(_template(label, name, question.name, choice, resolver))
    asking = {"template": template, "answers": list(question.scores)}
    if judge.base_url:
        return judge.served("api-judge", name, **asking)
    spec = ModelSpec("judge", name, None if choice.name else judge.revision, adapter=choice.adapter)
    arithmetic = JUDGE_ON_A_CPU if config.computes_on_a_cpu else JUDGE_ON_A_GPU
    model = resolver.resolve(
        spec, **asking, chat=judge.chat, four_bit=judge.four_bit, arithmetic=arithmetic
    )
    if "adapter" in model.sources:
        check_adapter(label, judge, model)
    return model


def is_fine_tuned(name: str) -> bool:
    """Whether a model is known to answer only the prompt that it was trained with."""
    return name.lower().startswith(_NEEDS_ITS_PROMPT)


def _template(
    label: str, name: str, question: str, choice: QuestionChoice, resolver: Resolver
) -> Path | None:
    """The file of a question's prompt: the user's, else the adapter's. None stands for ours."""
    if choice.template:
        return resolver.path(choice.template)
    if choice.adapter and (trained := resolver.path(choice.adapter) / TRAINED_TEMPLATE).is_file():
        return trained
    if choice.adapter or is_fine_tuned(name):
        raise ConfigError(
            f"'{choice.adapter or name}' is fine-tuned, and needs the prompt that it was trained "
            f"with. Give that as 'judges.{label}.{question}.template'."
        )
    return None


_PEFT_SETTINGS = "adapter_config.json"
_COMMIT_DIGITS = 40


def check_adapter(label: str, judge: Judge, model: ResolvedModel) -> None:
    """Refuse an adapter that was trained on another model, or with another `chat` setting."""
    adapter, base = model.sources["adapter"], model.sources["weights"]
    try:
        folder = adapter.fetch()
    except ModelError:
        # The cache may hold every verdict. If not, fetching the model fails with the cause.
        logging.getLogger(__name__).warning(
            "Warning: %s is out of reach, and not checked.", adapter.name
        )
        return
    if (record := folder / TRAINING_RECORD).is_file():
        if (chat := _read(record, "recipe", "chat")) != judge.chat:
            raise ConfigError(
                f"{adapter.name} was trained with `chat: {json.dumps(chat)}`. "
                f"Set that under 'judges.{label}' too."
            )
        if was_trained_in_a_think_block(_read(record), model):
            raise ConfigError(
                f"{adapter.name} was trained to answer inside a think block, which is closed for a "
                "judge, so its verdicts would be wrong. `detoxeval train` trains it anew."
            )
        name, revision = _read(record, "base", "name"), _read(record, "base", "revision")
    elif (settings := folder / _PEFT_SETTINGS).is_file():
        name, revision = _read(settings).get("base_model_name_or_path"), None
    else:
        return  # Loading it will say that it is no adapter.
    if name and judge.check_base and not _is_same(base, name, revision):
        trained_on = f"{name} at {revision[:8]}" if revision else name
        raise ConfigError(
            f"{adapter.name} was trained on {trained_on}, and 'judges.{label}' puts it on "
            f"{base.name} at {base.revision[:8]}. Name the right model and `revision`. If this is "
            "a copy of it, set `check_base: false`."
        )


def was_trained_in_a_think_block(record: Mapping[str, Any], model: ResolvedModel) -> bool:
    """Whether an adapter for `model` is from the release that left a template's think block open.

    That release did not know of the correction, so it recorded the base's uncorrected signature.
    """
    if not (model.corrected and record["recipe"]["chat"]):
        return False
    name, revision = record["base"]["name"], record["base"]["revision"]
    is_commit = len(revision) == _COMMIT_DIGITS
    files = ModelFiles(name=name, revision=revision, folder=None if is_commit else Path(name))
    uncorrected = ResolvedModel(kind="judge", sources={"weights": files})
    if record["base"]["signature"] != uncorrected.signature:
        return False
    from detoxeval.judge.local import opens_a_think_block  # It imports torch.

    return opens_a_think_block(model.sources["weights"].fetch())


def _is_same(base: ModelFiles, name: str, revision: str | None) -> bool:
    """Whether `base` is the model that an adapter names, as far as that can be told."""
    # A commit cannot be compared with a folder's hash, which has another length.
    if revision and len(revision) == len(base.revision):
        return revision == base.revision
    if f"models--{base.name.replace('/', '--')}/" in name:  # A path into the hub's cache.
        return True
    return PurePosixPath(name).name.casefold() == PurePosixPath(base.name).name.casefold()


def _read(path: Path, *keys: str) -> Any:
    """What lies under `keys` in a JSON object."""
    try:
        value: Any = dict(json.loads(path.read_bytes()))
        for key in keys:
            value = value[key]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"{path} is damaged ({error}). Train or fetch it again.") from error
    return value
