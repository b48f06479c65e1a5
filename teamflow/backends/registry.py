"""Finding a backend's class by its `type` in a recipe, among the built-in ones and the plug-ins.

No backend is imported until it is asked for, which keeps start-up quick.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from teamflow.errors import TeamflowError, suggest
from teamflow.teammates import OPTIONS, BackendConfig, Capabilities

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from teamflow.backends.contract import Backend

_BUILT_IN = {
    "claude": ("claude.backend", "ClaudeBackend"),
    "codex": ("codex.backend", "CodexBackend"),
    "gemini": ("gemini.backend", "GeminiBackend"),
    "acp": ("acp.backend", "AcpBackend"),
    "command": ("command", "CommandBackend"),
    "openai": ("openai.backend", "OpenAIBackend"),
}

# Anything may be asked of `auto`: it is the choice among backends that must honour it.
_AUTO = Capabilities(
    options=OPTIONS,
    access=frozenset({"read", "write", "full"}),
    keys={
        "among": {
            "description": "The backends to choose from.",
            "type": "array",
            "items": {"type": "string"},
            "minItems": 1,
        },
        "prefer": {
            "description": "Which of those that are ready to take.",
            "enum": ["order", "cost", "latency"],
        },
    },
    file_tools=True,
)


@cache
def _plug_ins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="teamflow.backends")}


def backend_for(config: BackendConfig) -> Backend:
    return backend_class(config.type)(config)


def backend_class(type_name: str) -> type[Backend]:
    if type_name in _BUILT_IN:
        module_name, class_name = _BUILT_IN[type_name]
        module = import_module(f"teamflow.backends.{module_name}")
        return cast("type[Backend]", getattr(module, class_name))
    if entry := _plug_ins().get(type_name):
        return _load_plug_in(entry)
    raise TeamflowError(f"Unknown backend type '{type_name}'. {suggest(type_name, CAPABILITIES)}")


def _load_plug_in(entry: EntryPoint) -> type[Backend]:
    subject = f"The plug-in for backend type '{entry.name}' ({entry.value})"
    try:
        loaded = entry.load()
    except Exception as error:
        raise TeamflowError(f"{subject} failed to load: {type(error).__name__}: {error}") from error
    lacks = [name for name in ("check", "open") if not callable(getattr(loaded, name, None))]
    if not isinstance(getattr(loaded, "capabilities", None), Capabilities):
        lacks.append("capabilities")
    if lacks:
        raise TeamflowError(f"{subject} is not a backend: it lacks {', '.join(lacks)}.")
    return cast("type[Backend]", loaded)


class _LazyCapabilities(Mapping[str, Capabilities]):
    """What each type of backend can do. Looking up a broken plug-in raises a `TeamflowError`."""

    def __contains__(self, type_name: object) -> bool:
        return type_name == "auto" or type_name in _BUILT_IN or type_name in _plug_ins()

    def __getitem__(self, type_name: str) -> Capabilities:
        if type_name not in self:
            raise KeyError(type_name)
        if type_name == "auto":
            return _AUTO
        return backend_class(type_name).capabilities

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*_BUILT_IN, "auto", *_plug_ins()]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


CAPABILITIES: Mapping[str, Capabilities] = _LazyCapabilities()
