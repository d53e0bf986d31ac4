"""Protocols by name, with a user's choice of models applied."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from detoxeval.config.schema import ROLES, Config
from detoxeval.core.findings import Finding
from detoxeval.core.specs import ModelSpec
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.lite import LITE
from detoxeval.protocols.pan2024 import PAN2024
from detoxeval.protocols.pan2025 import PAN2025
from detoxeval.protocols.pan2025_paper import PAN2025_PAPER

PROTOCOLS = {own.name: own for own in (PAN2025, PAN2025_PAPER, PAN2024, LITE)}


def get_protocol(name: str, choices: Mapping[str, Mapping[str, Any]] | None = None) -> Protocol:
    """`choices` is the config's `model_choices`. Roles that this protocol lacks play no part."""
    protocol = PROTOCOLS[name]
    defaults = protocol.models
    models = {
        role: apply_choice(defaults[role], (choices or {}).get(role, {})) for role in defaults
    }
    modified = any(_differs(defaults[role], models[role]) for role in defaults)
    return replace(protocol, models=models, modified=modified)


def unused_models(config: Config, protocols: Sequence[Protocol]) -> list[Finding]:
    """A warning for each entry of `models` that none of `protocols` reads."""
    given = config.models.model_dump(exclude_defaults=True)
    used = {role for protocol in protocols for role in protocol.models}
    unused = [role for role in given if role in ROLES and role not in used]
    for protocol in (protocol for protocol in protocols if protocol.name not in ROLES):
        roles = given.get(protocol.name, ())
        unused += [f"{protocol.name}.{role}" for role in roles if role not in protocol.models]
    names = " or ".join(protocol.name for protocol in protocols)
    messages = (f"'models.{key}' is not used: {names} has no such model." for key in unused)
    return [Finding("warning", "unused_setting", message) for message in messages]


def apply_choice(default: ModelSpec, choice: Mapping[str, Any]) -> ModelSpec:
    if choice.get("kind", default.kind) != default.kind:
        default = ModelSpec(choice["kind"], default.name)
    elif choice.get("name", default.name) != default.name:
        # Another model brings its own tokenizer. An XCOMET-lite checkpoint has none to bring.
        default = ModelSpec(default.kind, choice["name"], encoder=default.encoder)
    return replace(default, **choice)


def _differs(default: ModelSpec, chosen: ModelSpec) -> bool:
    """To pin a revision is no change, unless the protocol itself asks for one."""
    revision = default.revision and chosen.revision
    return replace(chosen, revision=revision, precision=default.precision) != default
