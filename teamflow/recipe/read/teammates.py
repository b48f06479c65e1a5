"""Reads `backends` and `teammates`, and checks all that doesn't depend on a template.

The rest is checked in `binding.py`, once the inputs are known.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe import binding
from teamflow.recipe.read.agent_files import read_role, read_skills
from teamflow.recipe.read.arguments import normalised
from teamflow.recipe.read.context import BEFORE_RUN, Keys, ReadContext
from teamflow.recipe.schema.refs import Schema
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import KeyPath, listed
from teamflow.teammates import LEAD, USER, BackendConfig, Capabilities

_STDIO_SERVER_KEYS = {"command", "args", "env"}
_HTTP_SERVER_KEYS = {"url", "headers"}


class TeamReader:
    """Reads a recipe's backends, and then the teammates that use them."""

    def __init__(self, context: ReadContext, backend_schema: Schema):
        self._context = context
        self._document = context.document
        self._common_keys = {key: backend_schema["properties"][key] for key in binding.COMMON_KEYS}
        self._known_backends = dict(binding.UNDECLARED)
        self._refused_backends: set[str] = set()

    def read_backends(self, declared: Any) -> dict[str, Template]:
        backends = {}
        for name, where, _ in self._context.entries(("backends",), declared):
            keys = {}
            if name in (declared or ()):
                keys = self._read_backend(name, where)
            if not keys:
                self._refused_backends.add(name)
            self._known_backends[name] = BackendConfig(name, keys.get("type", ""))
            backends[name] = keys
        # Only now are all known, and `among` may name one that is declared further down.
        for name, keys in backends.items():
            if keys.get("type") == "auto":
                self._check_among(name, keys)
        return {
            name: self._context.template(keys, ("backends", name), BEFORE_RUN)
            for name, keys in backends.items()
        }

    def _read_backend(self, name: str, where: KeyPath) -> dict[str, Any]:
        """A backend's keys, checked as its type asks. There are none if the type is unknown."""
        backend_type = self._document.data((*where, "type"), self._common_keys["type"]) or name
        try:
            capabilities = self._capabilities_of(backend_type, where)
        except TeamflowError as error:
            self._document.report((*where, "type"), str(error))
            return {}
        own = binding.own_keys_schema(capabilities)
        schema = {
            "properties": self._common_keys | own["properties"],
            "required": own["required"],
            "additionalProperties": False,
        }
        prepare = partial(normalised, schema=schema, templates=True)
        label = f"A backend of type {backend_type}"
        keys = self._document.validate(where, schema, label=label, templates=True, prepare=prepare)
        if is_template(keys.get("parallel")):
            self._document.report((*where, "parallel"), "'parallel' takes no template.")
        if "model" in keys and "model" not in capabilities.options:
            self._document.report_key((*where, "model"), f"{label} takes no 'model'.")
        return {**keys, "type": backend_type}

    def _capabilities_of(self, backend_type: Any, where: KeyPath) -> Capabilities:
        types = self._context.catalog.capabilities
        if isinstance(backend_type, str) and backend_type in types:
            return types[backend_type]  # This raises for a plug-in that can't be loaded.
        if "type" not in self._document.keys(where):
            raise TeamflowError(
                f"The backend '{backend_type}' needs a 'type'. {suggest('', types)}"
            )
        hint = suggest(str(backend_type), types)
        raise TeamflowError(f"Unknown backend type '{backend_type}'. {hint}")

    def _check_among(self, name: str, keys: Keys) -> None:
        for index, choice in enumerate(keys.get("among", ())):
            if is_template(choice):
                continue
            if problem := binding.among_problem(choice, self._known_backends):
                self._document.report(("backends", name, "among", index), problem)

    def read_teammates(self, declared: Any) -> dict[str, Template]:
        """Read the teammates. A recipe that declares none has one, called `agent`."""
        teammates = {
            name: self._read_teammate(name, where, keys)
            for name, where, keys in self._context.entries(("teammates",), declared)
        }
        return teammates or {"agent": Template({})}

    def _read_teammate(self, name: str, where: KeyPath, keys: Keys) -> Template:
        self._check_name(name, where)
        for server, at, server_keys in self._context.entries((*where, "mcp"), keys.get("mcp")):
            self._check_server(server, at, set(server_keys))
        from_files = self._read_files(where, keys)
        self._check_backends_of(name, where, {**keys, **from_files})
        templates = {}
        for key, value in keys.items():
            if key in from_files:
                templates[key] = Template.literal(from_files[key])
            elif key == "prompt":
                templates[key] = self._context.prompt(value, (*where, key), BEFORE_RUN)
            else:
                templates[key] = self._context.template(value, (*where, key), BEFORE_RUN)
        return Template(templates)

    def _read_files(self, where: KeyPath, keys: Keys) -> dict[str, Any]:
        """For each key that names files, what they hold. That is never a template."""
        values: dict[str, Any] = {}
        if "from" in keys:
            values["from"] = read_role(self._context, where, keys)
        if "skills" in keys:
            values["skills"] = read_skills(self._context, (*where, "skills"), keys["skills"])
        return values

    def _check_name(self, name: str, where: KeyPath) -> None:
        if name.lower() in (LEAD, USER):
            self._document.report_key(where, f"The name '{name}' is reserved. Choose another.")
        for other in self._document.keys(("teammates",)):
            if other < name and other.lower() == name.lower():  # `<` reports each pair once.
                self._document.report_key(
                    where,
                    f"'{name}' and '{other}' would share an inbox where file names ignore case. "
                    "Rename one.",
                )

    def _check_server(self, name: str, where: KeyPath, keys: set[str]) -> None:
        if name == "team":
            message = "The name 'team' is reserved for the tools of 'can'. Choose another."
            self._document.report_key(where, message)
        is_stdio = "command" in keys and keys <= _STDIO_SERVER_KEYS
        is_http = "url" in keys and keys <= _HTTP_SERVER_KEYS
        if not (is_stdio or is_http or self._document.has_refusal(where)):
            message = "An MCP server has 'command' (with args, env) or 'url' (with headers)."
            self._document.report_key(where, message)

    def _check_backends_of(self, name: str, where: KeyPath, keys: Keys) -> None:
        """Check that each of a teammate's backends exists, and can honour the teammate's keys."""
        # A key that is a template may well turn out empty, so it asks nothing of a backend yet.
        certain = {key: value for key, value in keys.items() if not is_template(value)}
        teammate = binding.teammate_from(name, certain, ())
        for index, backend in enumerate(listed(keys.get("backend"))):
            if index > 0:
                teammate = replace(teammate, model=None)  # `model` is for the first backend only.
            if is_template(backend) or backend in self._refused_backends:
                continue
            try:
                config = binding.find_backend(backend, self._known_backends)
                on_this_backend = replace(teammate, backends=(config,))
                unmet = binding.unmet(on_this_backend, self._context.catalog)
            except TeamflowError as error:
                self._document.report((*where, "backend", index), str(error))
                continue
            for key, message in unmet:
                self._document.report_key((*where, key), message)
