"""Renders a recipe's backends and teammates for one run, and checks that they go together.

Their keys may be templates over inputs and variables, so this can't be done at load.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.paths import configuration_path
from teamflow.recipe.idle_teammates import idle_teammates
from teamflow.recipe.model import Catalog, Recipe
from teamflow.recipe.read.arguments import normalised
from teamflow.recipe.schema.refs import Schema
from teamflow.recipe.schema.violations import find_violations
from teamflow.recipe.templates.template import Template
from teamflow.recipe.values import TemplateError, as_text, listed
from teamflow.teammates import BackendConfig, Capabilities, McpServer, Teammate

# The backends that a recipe may use without declaring them.
UNDECLARED = {name: BackendConfig(name, name) for name in ("claude", "codex", "gemini", "auto")}
# The keys that a backend of any type takes.
COMMON_KEYS = ("type", "model", "env", "parallel")
_LIST_KEYS = ("command", "args", "among")

Backends = Mapping[str, BackendConfig]


@dataclass(frozen=True)
class UserBackend(BackendConfig):
    """A backend that the user supplies, in their configuration or with `--set`.

    Every recipe has it, so one that can't be rendered stops only a run that uses it.
    """

    problem: str | None = None


def bind_backends(
    recipe: Recipe, context: Mapping[str, Any], replacing: Backends = MappingProxyType({})
) -> dict[str, BackendConfig]:
    """Render the declared backends. Those in `replacing` are added, and win where names clash."""
    # What a child declares outranks what its caller only has from the user.
    callers = {name: each for name, each in replacing.items() if not isinstance(each, UserBackend)}
    backends: dict[str, BackendConfig] = {}
    for name, template in recipe.backends.items():
        if name in callers:
            continue
        if name in recipe.user_backends:
            backends[name] = _bind_user_backend(name, template, context)
        else:
            backends[name] = backend_from(name, _render(f"Backend '{name}'", template, context))
    return {**backends, **callers}


def _bind_user_backend(name: str, template: Template, context: Mapping[str, Any]) -> UserBackend:
    try:
        keys = _render(f"Backend '{name}'", template, context)
    except TeamflowError as error:
        return UserBackend(name, template.source["type"].source, problem=str(error))
    return UserBackend(**vars(backend_from(name, keys)))


def _why_unusable(backend: BackendConfig) -> str | None:
    return backend.problem if isinstance(backend, UserBackend) else None


def bind_teammates(
    recipe: Recipe,
    context: Mapping[str, Any],
    backends: Backends,
    catalog: Catalog,
    override: str | None = None,
) -> dict[str, Teammate]:
    """Render the teammates, or raise one error with a line for each thing that is wrong.

    `override` names a backend that every teammate is to use in place of its own.
    """
    known = {**UNDECLARED, **backends}
    if override is not None:
        find_backend(override, known)  # An unknown one is reported once, not for each teammate.
    errors = []
    for config in backends.values():
        if not _why_unusable(config):
            errors += _backend_errors(config, known, catalog)
    teammates = {}
    for name, template in recipe.teammates.items():
        try:
            keys = _render(f"Teammate '{name}'", template, context)
            teammate = _bind_teammate(name, keys, known, override)
        except TeamflowError as error:
            errors.append(str(error))
            continue
        problems = [message for _, message in unmet(teammate, catalog)]
        if problems and override and name in idle_teammates(recipe.tasks, context):
            continue  # It has nothing to do, so the run goes on without it.
        errors += problems
        teammates[name] = teammate
    if errors:
        raise TeamflowError("\n".join(dict.fromkeys(errors)))
    return teammates


def _bind_teammate(
    name: str, keys: Mapping[str, Any], known: Backends, override: str | None
) -> Teammate:
    declared = _text_list(keys.get("backend")) or ["auto"]
    chosen = [override] if override else declared
    try:
        backends = tuple(find_backend(backend, known) for backend in dict.fromkeys(chosen))
    except TeamflowError as error:
        raise TeamflowError(f"Teammate '{name}': {error}") from None
    teammate = teammate_from(name, keys, backends)
    if chosen[0] != declared[0]:  # Its `model` was meant for another backend.
        return replace(teammate, model=None)
    return teammate


def find_backend(name: str, known: Backends) -> BackendConfig:
    if name in known:
        _require_usable(known[name], known)
        return known[name]
    if name in ("acp", "command", "openai"):
        hint = f"Declare one of `type: {name}` under 'backends', and use its name."
    else:
        # A shared recipe may count on each of its users to declare it.
        places = f"in the recipe or in {configuration_path()}"
        hint = f"{suggest(name, known)} Or declare it under 'backends', {places}."
    raise TeamflowError(f"Unknown backend '{name}'. {hint}")


def _require_usable(backend: BackendConfig, known: Backends) -> None:
    """`auto` is refused with any of its choices, which would else run without its settings."""
    choices = backend.options.get("among", UNDECLARED) if backend.type == "auto" else ()
    for each in (backend, *(known[name] for name in choices if name in known)):
        if problem := _why_unusable(each):
            raise TeamflowError(problem)


def unmet(teammate: Teammate, catalog: Catalog) -> list[tuple[str, str]]:
    """Each key of a teammate that one of its backends can't honour, with a message."""
    found = []
    for index, backend in enumerate(teammate.backends):
        capabilities = catalog.capabilities[backend.type]
        for option in teammate.unmet_by(capabilities, first=index == 0):
            key = option.partition(":")[0]  # An option may come with its value: `access: write`.
            message = (
                f"Teammate '{teammate.name}' has `{option}`, which the backend '{backend.name}' "
                "can't honour. Remove it, or choose another backend."
            )
            found.append((key, message))
    return found


def own_keys_schema(capabilities: Capabilities) -> Schema:
    """The schema of the keys that one type of backend takes beside the common ones."""
    return {"properties": dict(capabilities.keys), "required": sorted(capabilities.required_keys)}


def among_problem(name: str, known: Backends) -> str | None:
    """Why an `auto` backend can't choose the backend `name`, if it can't."""
    if name not in known:
        return f"Unknown backend '{name}'. {suggest(name, known)}"
    if known[name].type == "auto":
        return f"'among' can't hold '{name}', which is an auto."
    return None


def _backend_errors(config: BackendConfig, known: Backends, catalog: Catalog) -> list[str]:
    """What is wrong with a backend's values, some of which were still templates at load."""
    schema = own_keys_schema(catalog.capabilities[config.type])
    options = normalised(config.options, schema)
    messages = [violation.message for violation in find_violations(options, schema, "It")]
    if config.type == "auto":
        for name in config.options.get("among", ()):
            if problem := among_problem(name, known):
                messages.append(problem)
    return [f"Backend '{config.name}': {message}" for message in messages]


def backend_from(name: str, keys: Mapping[str, Any]) -> BackendConfig:
    """Build a backend from its rendered keys."""
    options = {}
    for key, value in keys.items():
        if key in COMMON_KEYS or value is None:
            continue
        options[key] = _text_list(value) if key in _LIST_KEYS else value
    return BackendConfig(
        name,
        keys["type"],
        model=_optional_text(keys.get("model")),
        env=_variables(keys.get("env")),
        parallel=keys.get("parallel"),
        options=options,
    )


def teammate_from(
    name: str, keys: Mapping[str, Any], backends: tuple[BackendConfig, ...]
) -> Teammate:
    """Build a teammate from its rendered keys."""
    max_turns = keys.get("max_turns")
    if max_turns:
        max_turns = int(max_turns)
    rules = _text_list(keys.get("allow"))
    servers = keys.get("mcp") or {}
    role_parts = (keys.get("from"), _optional_text(keys.get("prompt")))
    can = frozenset(listed(keys.get("can")))
    return Teammate(
        name,
        backends,
        role="\n\n".join(part for part in role_parts if part),
        model=_optional_text(keys.get("model")),
        effort=_optional_text(keys.get("effort")),
        max_turns=max_turns,
        cwd=_optional_text(keys.get("cwd")),
        env=_variables(keys.get("env")),
        access=keys.get("access", "read"),
        allow=tuple(rule for rule in rules if rule.strip()),
        mcp={server: _server_from(servers[server]) for server in servers},
        can=can - {"web"},
        project_config=keys.get("project_config", False),
        skills=keys.get("skills", ()),
        web="web" in can,
    )


def _server_from(keys: Mapping[str, Any]) -> McpServer:
    return McpServer(
        command=_optional_text(keys.get("command")),
        args=tuple(_text_list(keys.get("args"))),
        env=_variables(keys.get("env")),
        url=_optional_text(keys.get("url")),
        headers=_variables(keys.get("headers")),
    )


def _render(owner: str, template: Template, context: Mapping[str, Any]) -> Any:
    try:
        return template.render(context)
    except TemplateError as error:
        raise TeamflowError(f"{owner}: {error}") from None


def _optional_text(value: Any) -> str | None:
    """An input that is null or empty leaves the key unset."""
    if value in (None, ""):
        return None
    return as_text(value)


def _text_list(value: Any) -> list[str]:
    if value == "":
        return []
    return [as_text(item) for item in listed(value)]


def _variables(mapping: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: as_text(value) for name, value in (mapping or {}).items()}
