"""From a judge's settings to the model that answers one question."""

from pathlib import Path

from detoxeval.assessments.judge.adapters import check_adapter
from detoxeval.config.judging import QuestionChoice
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError
from detoxeval.core.specs import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU, ModelSpec
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.judge.questions import TRAINED_TEMPLATE, Question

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
        return ResolvedModel.served("api-judge", name, judge, **asking)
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
