"""A client for an OpenAI-compatible chat API, and the generator that asks it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import openai

from detoxeval.core.errors import ModelError
from detoxeval.models.generation import TEXT, Generator, Written, without_thinking

_FILTERED = ("content_filter", "invalid_prompt", "content_policy_violation")
_FILTERED_AT_DEEPSEEK = "content exists risk"  # Its code is that of any bad request.
_BROKEN_OFF = ("error", "abort", "cancelled", "timeout", "insufficient_system_resource")


class Completion(NamedTuple):
    text: str = ""
    refused: bool = False
    cut_off: bool = False


class Chat:
    """Sends one prompt at a time to one model. A refusal is returned, and a failure raised."""

    def __init__(
        self,
        *,
        model: str,
        base_url: str,
        request: dict[str, Any],
        key_variable: str | None,
        concurrency: int,
        retries: int,
        timeout: float,
        is_openai: bool = False,
    ) -> None:
        self.concurrency, self._model, self._request = concurrency, model, request
        self._key_variable = key_variable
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

    def ask(self, prompt: str) -> Completion:
        try:
            reply = self._client.chat.completions.create(
                model=self._model,
                messages=[{"role": "user", "content": prompt}],
                extra_body=self._request,
                extra_headers=self._headers,
            )
        except openai.OpenAIError as error:
            if isinstance(error, openai.BadRequestError) and (
                error.code in _FILTERED or _FILTERED_AT_DEEPSEEK in error.message.lower()
            ):
                return Completion(refused=True)
            raise ModelError(self._explain(error)) from None  # The cause may quote the key.
        choice = next(iter(getattr(reply, "choices", None) or ()), None)
        # Gemini adds its reason after a colon, and sends no message or a part of one.
        if choice and str(choice.finish_reason).startswith("content_filter"):
            return Completion(refused=True)
        if not (choice and choice.message):
            raise ModelError(f"{self._client.base_url} answered, but not with a chat completion.")
        if choice.message.refusal:
            return Completion(refused=True)
        # A server that fails in mid-answer may still say 200, and that is no answer to keep.
        if choice.finish_reason in _BROKEN_OFF or getattr(choice, "error", None):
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


class RemoteGenerator(Generator):
    device = "api"
    budget = 1  # One call to a batch, so that each is stored as soon as it is answered.

    def __init__(
        self, folders: Mapping[str, Path], device: str, fast: bool, **service: Any
    ) -> None:
        self._chat = Chat(**service)
        self.workers = self._chat.concurrency

    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        written = []
        for source, cue in zip(sources, cues, strict=True):
            text, refused, cut_off = self._chat.ask(cue.replace(TEXT, source))
            state = "refused" if refused else "cut_off" if cut_off else "ok"
            written.append(Written(without_thinking(text), state))
        return written
