"""From the arguments of `Team.spawn` to a teammate, checked as a recipe's would be."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from teamflow import shipped
from teamflow.backends.registry import CAPABILITIES
from teamflow.errors import AgentError, Fault, TeamflowError, suggest
from teamflow.recipe import binding
from teamflow.recipe.model import Catalog
from teamflow.recipe.read.arguments import normalised
from teamflow.recipe.schema.refs import Schema, linked
from teamflow.recipe.schema.violations import find_violations
from teamflow.team.router import USUAL, Router
from teamflow.teammates import LEAD, USER, BackendConfig, Teammate

# Of the keys that every backend has in a recipe, `parallel` means nothing to a `Team`.
_COMMON_BACKEND_KEYS = ("type", "model", "env")


def read_teammate(name: str, backend: str | Mapping[str, Any], keys: Mapping[str, Any]) -> Teammate:
    """The teammate that these keys describe. A key that is None or empty counts as left out."""
    recipe_schema = linked(shipped.schema("recipe"))["properties"]
    given = _as_yaml_data({key: value for key, value in keys.items() if value not in (None, "")})
    _check_against(recipe_schema["teammates"], {name: given}, name)
    if name.lower() in (LEAD, USER):
        raise TeamflowError(f"The name '{name}' is reserved. Choose another.")
    backend_schema = recipe_schema["backends"]["additionalProperties"]
    backend_config = _read_backend(backend, backend_schema, name)
    teammate = binding.teammate_from(name, given, (backend_config,))
    _check_can_be_honoured(teammate)
    return teammate


def check_timeout(timeout: float) -> None:
    is_positive = isinstance(timeout, int | float) and timeout > 0
    if not is_positive:
        raise TeamflowError(f"`timeout` is a number of seconds above 0, not {timeout!r}.")


async def usable_backend(teammate: Teammate, router: Router) -> BackendConfig:
    """The first backend of the teammate's route."""
    await router.survey(teammate, {})
    route = router.route(teammate, {})
    if not route.backends:
        raise AgentError(route.note or "", Fault.MISSING)
    return route.backends[0]


def _read_backend(
    backend: str | Mapping[str, Any], common_schema: Schema, teammate: str
) -> BackendConfig:
    keys = _as_yaml_data(backend)
    if not isinstance(keys, dict):
        keys = {"type": keys}
    kind = keys.get("type")
    if not isinstance(kind, str) or kind not in CAPABILITIES:
        raise TeamflowError(f"Unknown backend type {kind!r}. {suggest(str(kind), CAPABILITIES)}")

    schema = _schema_of_backend(kind, common_schema)
    keys = normalised(keys, schema)
    _check_against(schema, keys, teammate)
    usual_backends = {name: binding.UNDECLARED[name] for name in USUAL}
    for name in keys.get("among", ()):
        binding.find_backend(name, usual_backends)  # This refuses any other name.
    return binding.backend_from(kind, keys)


def _schema_of_backend(kind: str, common_schema: Schema) -> Schema:
    own_schema = binding.own_keys_schema(CAPABILITIES[kind])
    properties = dict(own_schema["properties"])
    for key in _COMMON_BACKEND_KEYS:
        properties[key] = common_schema["properties"][key]
    return {**own_schema, "properties": properties, "additionalProperties": False}


def _check_against(schema: Schema, value: Any, teammate: str) -> None:
    violations = find_violations(value, schema, "The backend")
    messages = dict.fromkeys(violation.message for violation in violations)
    if messages:
        raise TeamflowError(f"Teammate '{teammate}': {' '.join(messages)}")


def _check_can_be_honoured(teammate: Teammate) -> None:
    if "delegate" in teammate.can:
        raise TeamflowError("Only a recipe's run carries out added tasks, so `delegate` needs one.")
    if "ask" in teammate.can:
        raise TeamflowError("Only a recipe's run puts questions to a person, so `ask` needs one.")
    if "team" in teammate.mcp:
        raise TeamflowError("The MCP server name 'team' is reserved for the tools of `can`.")
    unmet = binding.unmet(teammate, Catalog(CAPABILITIES, {}))
    if unmet:
        raise TeamflowError("\n".join(message for _, message in unmet))


def _as_yaml_data(value: Any) -> Any:
    """The value as a recipe would give it: in dicts and lists, with paths as strings."""
    if isinstance(value, Mapping):
        return {key: _as_yaml_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_yaml_data(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value
