"""From a judge's settings to the model that answers one question."""

import json
from pathlib import Path

from detoxeval.config.judging import Judge, QuestionChoice
from detoxeval.core.errors import ConfigError
from detoxeval.core.specs import ModelSpec
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.judge.questions import TRAINED_TEMPLATE, TRAINING_RECORD, Question

_NEEDS_ITS_PROMPT = "textdetox/llama-pairwise-"


def judge_model(label: str, judge: Judge, question: Question, resolver: Resolver) -> ResolvedModel:
    """The model, with its prompt, by which the judge named `label` answers one question."""
    choice: QuestionChoice = getattr(judge, question.name, QuestionChoice())
    name = choice.name or judge.name
    if name is None:
        raise ConfigError(
            f"'judges.{label}' is to be asked about {question.name}, and has no model for it."
        )
    template = question.template(_template(label, name, question.name, choice, resolver))
    asking = {"template": template, "answers": list(question.scores)}
    if judge.base_url:
        return ResolvedModel.served("api-judge", name, judge, **asking)
    _check_training(label, judge, choice, resolver)
    spec = ModelSpec("judge", name, None if choice.name else judge.revision, adapter=choice.adapter)
    return resolver.resolve(spec, **asking, chat=judge.chat, four_bit=judge.four_bit)


def is_fine_tuned(name: str) -> bool:
    """Whether a model is known to answer only the prompt that it was trained with."""
    return name.lower().startswith(_NEEDS_ITS_PROMPT)


def _check_training(label: str, judge: Judge, choice: QuestionChoice, resolver: Resolver) -> None:
    """Refuse an adapter that was trained with another `chat` setting than the judge has.

    An adapter gives answers in any setting, but sound ones only in that of its training.
    """
    if choice.adapter and (path := resolver.path(choice.adapter) / TRAINING_RECORD).is_file():
        try:
            chat = json.loads(path.read_bytes())["recipe"]["chat"]
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(f"{path} is damaged ({error}). Train the adapter again.") from error
        if chat != judge.chat:
            raise ConfigError(
                f"{choice.adapter} was trained with `chat: {json.dumps(chat)}`. "
                f"Set that under 'judges.{label}' too."
            )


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
