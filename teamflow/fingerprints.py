"""The hashes that say whether a stored result still holds.

Stored runs and cache entries rest on these hashes. A change to `digest`, or to the order or shape
of what a caller passes it, makes every resume redo its work and every cache entry miss.
"""

import hashlib
import json
from dataclasses import MISSING, Field, fields
from typing import Any

from teamflow.teammates import BackendConfig, McpServer, Teammate

# The fields of the first release. Their names and their order are both hashed, so they are spelt
# out here and not read from the classes.
_TEAMMATE_FIELDS = (
    "name",
    "backends",
    "role",
    "model",
    "effort",
    "max_turns",
    "cwd",
    "env",
    "access",
    "allow",
    "mcp",
    "can",
    "project_config",
)
_SERVER_FIELDS = ("command", "args", "env", "url", "headers", "tools")


def digest(*parts: Any) -> str:
    """Hash any values that JSON can hold, and frozen sets, bytes and plain objects too."""
    text = json.dumps(parts, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _as_json(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return vars(value)


def teammate_definition(teammate: Teammate) -> dict[str, Any]:
    """The part of a teammate that goes into the fingerprints of its tasks."""
    definition = _hashed_fields(teammate, _TEAMMATE_FIELDS)
    definition["name"] = teammate.local_name
    definition["backends"] = [_backend_definition(backend) for backend in teammate.backends]
    definition["mcp"] = {
        name: _hashed_fields(server, _SERVER_FIELDS) for name, server in teammate.mcp.items()
    }
    return definition


def _backend_definition(backend: BackendConfig) -> tuple[Any, ...]:
    return backend.type, backend.model, dict(backend.env), dict(backend.options)


def _hashed_fields(value: Teammate | McpServer, released: tuple[str, ...]) -> dict[str, Any]:
    """The fields of the first release, and then those later ones that are set.

    If a new field counted while it was unset, adding it would outdate every stored result.
    """
    hashed = {name: getattr(value, name) for name in released}
    for field in sorted(fields(value), key=lambda field: field.name):
        if field.name not in released and getattr(value, field.name) != _default_of(field):
            hashed[field.name] = getattr(value, field.name)
    return hashed


def _default_of(field: Field[Any]) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    return field.default
