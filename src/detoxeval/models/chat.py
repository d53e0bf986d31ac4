"""A client for an OpenAI-compatible chat API, and the generator that asks it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import openai

from detoxeval.core.errors import ModelError
from detoxeval.models.generation import TEXT, Generator, Written, without_thinking

_FILTER_CODES = ("content_filter", "invalid_prompt", "content_policy_violation")
_FILTER_TYPES = ("content_policy_violation", "refusal")  # OpenRouter's.
# A gateway passes these on in its own error, and DeepSeek's code is that of any bad request.
_FILTER_WORDS = (
    "content exists risk",  # DeepSeek.
    "data_inspection_failed",  # Alibaba, as a code and in a message.
    "datainspectionfailed",
    "may contain inappropriate content",  # Alibaba, through OpenRouter.
    "your input was flagged",  # OpenRouter, whose 403 may also mean a lack of permission.
    "flagged_input",
)
_OUT_OF_TOKENS = "model output limit was reached"  # OpenAI, if thinking took them all.
_BROKEN_OFF = ("error", "abort", "cancelled", "timeout", "insufficient_system_resource")


class Completion(NamedTuple):
    text: str = ""
    refused: bool = False
    cut_off: bool = False


class RejectedRequestError(ModelError):
    """The server will not take a request as it is."""


class Chat:
    """Sends one prompt at a time to one model. A refusal is returned, and a failure raised."""

    def __init__(
        self,
        *,
        model: str,
        base_url: str,
        key_variable: str | None,
        concurrency: int,
        retries: int,
        timeout: float,
        is_openai: bool = False,
    ) -> None:
        self.concurrency, self.model = concurrency, model
        self._key_variable = key_variable
        self._demanded: dict[str, Any] = {}  # The parameters without which the server refuses.
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        # A server on one's own machine often wants no key, and the client insists on one.
        api_key = self._key or "none"
        self._client = openai.OpenAI(
            base_url=base_url, api_key=api_key, max_retries=retries, timeout=timeout
        )
        # The client would send any server the account and the headers that are set for OpenAI.
        self._headers: dict[str, Any] = {}
        if not is_openai:
            usual = ("Accept", "Content-Type", "User-Agent")
            others = (name for name in self._client.default_headers if name not in usual)
            self._headers = dict.fromkeys(others, openai.omit)
            self._headers["Authorization"] = f"Bearer {api_key}"

    def ask(self, prompt: str, request: Mapping[str, Any]) -> Completion:
        """`request` has the further parameters of the call."""
        sent = {**self._demanded, **request}
        try:
            reply = self._client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                extra_body=sent,
                extra_headers=self._headers,
            )
        except openai.OpenAIError as error:
            if _is_a_filters(getattr(error, "body", None)):
                return Completion(refused=True)
            is_rejected = isinstance(error, openai.BadRequestError)
            if is_rejected and _OUT_OF_TOKENS in str(error):
                return Completion(cut_off=True)
            if is_rejected and "enable_thinking" in str(error) and "enable_thinking" not in sent:
                # Alibaba's open models think only in a stream, and must be told not to.
                self._demanded = {"enable_thinking": False}
                return self.ask(prompt, request)
            failure = RejectedRequestError if is_rejected else ModelError
            raise failure(self._explain(error)) from None  # The cause may quote the key.
        choice = next(iter(getattr(reply, "choices", None) or ()), None)
        # A server that fails once the model has begun may still say 200.
        fault = getattr(reply, "error", None) or getattr(choice, "error", None)
        if _is_a_filters(fault):
            return Completion(refused=True)
        # Gemini adds its reason after a colon, and sends no message or a part of one.
        if choice and str(choice.finish_reason).startswith("content_filter"):
            return Completion(refused=True)
        if fault:
            raise ModelError(self._explain(f"it broke off with {fault}"))
        if choice and choice.finish_reason == "length" and not choice.message:
            return Completion(cut_off=True)
        if not (choice and choice.message):
            raise ModelError(f"{self._client.base_url} answered, but not with a chat completion.")
        if choice.message.refusal:
            return Completion(refused=True)
        if choice.finish_reason in _BROKEN_OFF:
            raise ModelError(self._explain(f"it broke off with '{choice.finish_reason}'"))
        content: Any = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        return Completion(content, cut_off=choice.finish_reason == "length")

    def _explain(self, error: openai.OpenAIError | str) -> str:
        if isinstance(error, openai.AuthenticationError) and not self._key_variable:
            cause = "it wants a key: give the name of its variable as `key_variable`"
        elif isinstance(error, openai.AuthenticationError):  # Servers quote a part of a wrong key.
            cause = f"the key in ${self._key_variable} is {'wrong' if self._key else 'not set'}"
        else:
            cause = str(error).replace(self._key, "[key]") if self._key else str(error)
        return (
            f"{self._client.base_url} gave no answer ({cause}). The answers so far are kept, and "
            "the next run asks only for the rest."
        )


def _is_a_filters(error: object) -> bool:
    """Whether the error in a server's reply is a content filter's refusal."""
    if isinstance(error, dict):
        details = error.get("metadata")
        kind = details.get("error_type") if isinstance(details, dict) else None
        if error.get("code") in _FILTER_CODES or kind in _FILTER_TYPES:
            return True
    return any(words in str(error).lower() for words in _FILTER_WORDS)


class RemoteGenerator(Generator):
    device = "api"
    budget = 1  # One call to a batch, so that each is stored as soon as it is answered.

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        fast: bool,
        *,
        request: Mapping[str, Any],
        **service: Any,
    ) -> None:
        self._chat, self._request = Chat(**service), request
        self.workers = self._chat.concurrency

    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        written = []
        for source, cue in zip(sources, cues, strict=True):
            text, refused, cut_off = self._chat.ask(cue.replace(TEXT, source), self._request)
            state = "refused" if refused else "cut_off" if cut_off else "ok"
            written.append(Written(without_thinking(text), state))
        return written
