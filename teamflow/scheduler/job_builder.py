"""Rendering a task's templates into a job, and working out the job's fingerprint."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest, teammate_definition
from teamflow.recipe.model import Action, Agent, Approval, Shell
from teamflow.recipe.templates.template import Template
from teamflow.results import TaskKind
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.choices import render_question
from teamflow.scheduler.jobs import (
    ActionWork,
    AgentWork,
    ApprovalWork,
    CachePolicy,
    ConversationSpec,
    Job,
    JobWork,
    MockedGroup,
    ShellWork,
    WorktreeSpec,
)
from teamflow.scheduler.nodes import TaskNode

_Variables = Mapping[str, Any]


def build_job(node: TaskNode, teammate: RoutedTeammate | None = None) -> Job:
    """The job of a task. An agent task needs the `teammate` that is to do it."""
    variables = _variables_for(node, teammate)
    work = _render_work(node, teammate, variables)
    cwd = cwd_of(node, teammate)
    env = env_of(node, teammate)
    output = node.task.output
    worktree = node.context.worktree
    fingerprint = digest(
        _hashed_form(work), cwd, dict(env), output.kind, output.schema, bool(worktree)
    )
    if worktree and (starts := worktree.starts()):
        fingerprint = digest(fingerprint, starts)
    return Job(
        task=node.id,
        work=work,
        fingerprint=fingerprint,
        attempt=node.result.attempts,
        output=output,
        cwd=cwd,
        env=env,
        timeout=node.task.timeout,
        worktree=_worktree_of(node),
        cache=cache_of(node, variables),
        identity=digest(fingerprint, node.needs_digest),
        commit=_commit_to_read(node, teammate),
    )


def _variables_for(node: TaskNode, teammate: RoutedTeammate | None) -> _Variables:
    if teammate is None:
        return node.template_variables()
    return node.template_variables(teammate=teammate.definition.local_name)


def _render_work(node: TaskNode, teammate: RoutedTeammate | None, variables: _Variables) -> JobWork:
    match node.task.work:
        case Shell() as shell:
            return _render_shell(shell, variables)
        case Agent(template):
            assert teammate is not None
            prompt = template.text(variables)
            if node.wrap_prompt:
                prompt = node.wrap_prompt(prompt)
            return AgentWork(_conversation_for(node, teammate), prompt)
        case Action(uses, arguments):
            return ActionWork(uses, arguments.render(variables))
        case Approval() as approval:
            return render_question(approval, variables)
        case _:
            return MockedGroup()


def _render_shell(shell: Shell, variables: _Variables) -> ShellWork:
    command: str | tuple[str, ...]
    if isinstance(shell.command, str):
        command = shell.command
    else:
        command = tuple(argument.text(variables) for argument in shell.command)
    stdin = shell.stdin.text(variables) if shell.stdin else ""
    return ShellWork(command, stdin, shell.ok_codes)


def _hashed_form(work: JobWork) -> Any:
    """What of the work goes into its fingerprint. Stored runs rest on these tags and shapes."""
    match work:
        case ShellWork(command, stdin, ok_codes):
            return "run", command, stdin, ok_codes
        case AgentWork(conversation, prompt):
            return "prompt", prompt, teammate_definition(conversation.teammate)
        case ActionWork(uses, arguments):
            return "uses", uses, arguments
        case ApprovalWork(text, expects=None):
            return "ask", text
        case ApprovalWork(text, expects, default):
            return "ask", text, expects, default
        case MockedGroup():
            return "mocked"


def teammates_for(node: TaskNode) -> list[RoutedTeammate]:
    """The teammates that an agent task names: one, a pool, or a panel's members."""
    agent = node.task.work
    assert isinstance(agent, Agent)
    bound = node.context.bound_recipe
    if agent.panel and node.kind is not TaskKind.PANEL:  # this is the task of one member
        return [as_in_task(node, bound.teammate_named(node.context.variables["teammate"]))]
    names = [str(name) for name in _render_flat(agent.teammates, node.template_variables())]
    if not names and not agent.panel:
        raise TeamflowError("Its list of teammates is empty.")
    return [as_in_task(node, bound.teammate_named(name)) for name in dict.fromkeys(names)]


def as_in_task(node: TaskNode, teammate: RoutedTeammate) -> RoutedTeammate:
    """A teammate of the recipe, with the task's own `model`, `effort` and `access`."""
    agent = node.task.work
    if not isinstance(agent, Agent) or not agent.overrides:
        return teammate
    variables = _variables_for(node, teammate)
    keys = {name: template.render(variables) for name, template in agent.overrides.items()}
    return teammate.bound_recipe.overriding(teammate, keys)


def _render_flat(templates: Iterable[Template], variables: _Variables) -> list[Any]:
    """The values of the templates in one list. Each may give a single value or a list."""
    values = []
    for template in templates:
        value = template.render(variables)
        if isinstance(value, list):
            values.extend(value)
        else:
            values.append(value)
    return values


def main_conversation(teammate: RoutedTeammate) -> ConversationSpec:
    definition = teammate.definition
    backend = teammate.backend or definition.backends[0]
    team = teammate.bound_recipe.team
    if teammate.as_declared:  # the runner goes by this entry to say where the agent may run
        team = {**team, definition.local_name: definition}
    has_notes = teammate.bound_recipe.has_notes
    return ConversationSpec(definition, team, backend, definition.name, has_notes=has_notes)


def _conversation_for(node: TaskNode, teammate: RoutedTeammate) -> ConversationSpec:
    conversation = main_conversation(teammate)
    context = node.context
    if context.read_only:
        can = teammate.definition.can - {"delegate"}
        reader = replace(teammate.definition, access="read", allow=(), can=can)
        conversation = replace(conversation, teammate=reader)
    if not node.is_fresh:
        return conversation
    key = f"{teammate.name}:{context.conversation or node.conversation_name}"
    # Mail, or the end of a task that it added, may call for a further turn.
    may_follow_up = context.worktree is not None or teammate.can_delegate
    lasting = bool(context.loop or context.conversation or may_follow_up)
    return replace(conversation, key=key, lasting=lasting)


def cwd_of(node: TaskNode, teammate: RoutedTeammate | None = None) -> str:
    """The task's own directory, or else its teammate's, taken from that of its groups."""
    own = ""
    if node.task.cwd:
        own = node.task.cwd.text(_variables_for(node, teammate))
    if teammate and not own:
        own = teammate.definition.cwd or ""
    return os.path.normpath(os.path.join(node.context.cwd, own))  # noqa: PTH118


def env_of(node: TaskNode, teammate: RoutedTeammate | None = None) -> Mapping[str, str]:
    """The task's own variables, over its groups', over its teammate's, over the defaults."""
    variables = _variables_for(node, teammate)
    env = dict(node.context.env)
    for name, template in node.task.env.items():
        env[name] = template.text(variables)
    if teammate is None:
        return env
    defaults = default_env_of(node)
    for name, value in teammate.definition.env.items():
        if name not in env or name in defaults:
            env[name] = value
    return env


def default_env_of(node: TaskNode) -> frozenset[str]:
    """The variables that a task has from `defaults.env`, and that neither it nor a group sets."""
    own = node.task.env
    default_task = node.context.bound_recipe.recipe.added_task
    defaults = default_task.env if default_task else {}
    # The loader gives a top-level task the very same template objects as the defaults have.
    from_defaults = {name for name, template in own.items() if defaults.get(name) is template}
    return node.context.default_env.difference(own) | from_defaults


def cache_of(node: TaskNode, variables: _Variables) -> CachePolicy | None:
    """The task's own `cache`, or else that of its groups."""
    cache = node.task.cache
    if cache is None:
        return node.context.cache
    if cache.files is None:
        return CachePolicy(None)
    files = _render_flat(cache.files, variables)
    if not all(isinstance(file, str) for file in files):
        raise TeamflowError("`cache.files` must give paths or globs.")
    has_plain_text = any(not template.names for template in cache.files)
    return CachePolicy(tuple(files), typed=has_plain_text)


def _worktree_of(node: TaskNode) -> WorktreeSpec | None:
    """A prover starts from the commit under review, since that is where its test will be run."""
    if node.context.worktree is None:
        return None
    spec = node.context.worktree.spec()
    if spec.base or spec.outer or spec.start or len(node.commits) != 1:
        return spec
    if node.task.output.schema != shipped.schema("proof"):
        return spec
    return replace(spec, base=next(iter(node.commits)))


def _commit_to_read(node: TaskNode, teammate: RoutedTeammate | None) -> str | None:
    """A reader of one commit's change must see that commit's files, whatever is checked out."""
    if teammate is None or teammate.definition.access != "read" or node.context.worktree:
        return None
    if len(node.commits) != 1:
        return None
    return next(iter(node.commits))
