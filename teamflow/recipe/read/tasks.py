"""Reads `tasks`: the keys that any task takes, and what each task needs.

The keys that belong to one kind of task are read in `task_kinds.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from teamflow.errors import suggest
from teamflow.recipe.model import (
    Action,
    Agent,
    CacheSpec,
    ChildRecipe,
    Group,
    OutputType,
    Shell,
    TaskSpec,
    Work,
)
from teamflow.recipe.read.context import (
    BEFORE_RUN,
    IN_RUN,
    Keys,
    ReadContext,
    TaskPath,
    TemplateScope,
    TemplateUse,
    key_path_of,
)
from teamflow.recipe.read.numbers import take_templates
from teamflow.recipe.read.output_schemas import OutputReader
from teamflow.recipe.read.repeat import read_repeat, scope_of_round
from teamflow.recipe.read.task_kinds import LoadChild, WorkReader
from teamflow.recipe.read.task_names import TaskNames
from teamflow.recipe.read.workspace import has_worktree, read_worktree_start
from teamflow.recipe.templates.template import Expression, Template, is_template
from teamflow.recipe.values import KeyPath, listed, seconds
from teamflow.recipe.yaml.scalars import parse_scalar

_DEFAULT_TIMEOUT = 30 * 60.0
_DEFAULT_AGENT_RETRIES = 2
# A task has exactly one of these keys, which decides its kind.
_KIND_KEYS = ("prompt", "run", "uses", "ask", "tasks", "recipe")
_GOES_ONLY_WITH = {
    "teammate": ("prompt",),
    "panel": ("prompt",),
    "plan_approval": ("prompt",),
    "model": ("prompt",),
    "effort": ("prompt",),
    "access": ("prompt",),
    "answer": ("ask",),
    "default": ("ask",),
    "stdin": ("run",),
    "ok_codes": ("run",),
    "with": ("uses", "recipe"),
}
# Stands in for work that was refused, so that the task's other keys can still be checked.
UNREADABLE = Action("", Template({}))


class TaskReader:
    """Reads a recipe's tasks at every depth, and keeps what the later checks need of them."""

    def __init__(
        self, context: ReadContext, defaults: Keys, teammates: Keys, load_child: LoadChild
    ):
        self._context = context
        self._document = context.document
        self._defaults, self._defaults_from_inputs = take_templates(
            context, defaults, ("defaults",), ["timeout"]
        )
        self._teammates = teammates
        self._work_reader = WorkReader(context, teammates, load_child)
        self._output_reader = OutputReader(context)
        self._default_env = self._read_env(defaults, ("defaults",), BEFORE_RUN.with_names("run"))
        self.names = TaskNames(context.document)
        self.tasks: dict[TaskPath, TaskSpec] = {}
        self.needs: dict[TaskPath, list[TaskPath]] = {}
        self.listed_needs: dict[TaskPath, list[TaskPath]] = {}  # without those only mentioned
        self.for_each_scopes: dict[TaskPath, TemplateScope] = {}

    def read(self, declared: Any, around: TemplateScope = IN_RUN) -> dict[str, TaskSpec]:
        """Read the `tasks` of the recipe, or of the group whose scope is `around`."""
        where = (*key_path_of(around.task), "tasks")
        self.names.add_group(around.task, self._document.keys(where))
        tasks = {}
        for name, task_where, keys in self._context.entries(where, declared):
            scope = TemplateScope(around.names, (*around.task, name))
            tasks[name] = self._read_task(keys, task_where, scope)
            self.tasks[scope.task] = tasks[name]
        return tasks

    def added_task(self) -> TaskSpec:
        """The recipe's `defaults`, as they apply to an agent task that is added during a run."""
        first_teammate = next(iter(self._teammates))
        work = Agent(Template(""), (Template(first_teammate),))
        return TaskSpec(
            "",
            work,
            timeout=self._read_timeout({}, work),
            retries=self._read_retries({}, work),
            env=self._default_env,
            from_inputs=self._defaults_from_inputs,
        )

    def _read_task(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> TaskSpec:
        # A key that was refused still gives templates its names, or each would be an error too.
        written = self._document.keys(where)
        per_item = scope.with_names("item") if "for_each" in written else scope
        per_round = scope_of_round(per_item) if "repeat" in written else per_item
        per_member = per_round.with_names("teammate") if "prompt" in written else per_round

        first_use = len(self._context.uses)
        work = self._read_work(keys, where, per_round)
        if isinstance(work, Group):  # What its inner tasks mention, they need themselves.
            first_use = len(self._context.uses)
        env = self._read_env(keys, where, per_member)
        if len(scope.task) == 1:  # An inner task gets the default variables from its group.
            env = self._default_env | env
        keys, from_inputs = take_templates(self._context, keys, where, ["timeout"], per_member)
        if _takes_defaults(work) and "timeout" not in written:
            from_inputs = self._defaults_from_inputs

        return TaskSpec(
            name=scope.task[-1],
            work=work,
            description=keys.get("description"),
            when=self._read_when(keys, where, per_item),
            always=keys.get("always", False),
            optional=keys.get("optional", False),
            output=self._read_output(keys, where),
            timeout=self._read_timeout(keys, work),
            retries=self._read_retries(keys, work),
            env=env,
            priority=int(keys.get("priority", 0)),
            cwd=self._read_cwd(keys, where, per_member),
            fresh=self._read_fresh(keys, where, work),
            for_each=self._read_for_each(keys, where, scope),
            ordered=self._read_ordered(keys, where),
            min_success=self._read_min_success(keys, where),
            repeat=read_repeat(self._context, keys, where, per_round),
            worktree=has_worktree(keys),
            worktree_start=read_worktree_start(self._context, keys, where, per_item),
            cache=self._read_cache(keys, where, per_member),
            from_inputs=from_inputs,
            # This comes last, because by now all of the task's templates have been read.
            needs=self._read_needs(keys, scope, self._context.uses[first_use:]),
        )

    def _read_work(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Work:
        kind = self._find_kind(where)
        if kind is None:
            return UNREADABLE
        self._check_keys_suit(kind, where)
        readers: dict[str, Callable[[Keys, KeyPath, TemplateScope], Work | None]] = {
            "prompt": self._work_reader.read_agent,
            "run": self._work_reader.read_shell,
            "uses": self._work_reader.read_action,
            "ask": self._work_reader.read_approval,
            "tasks": self._read_group,
            "recipe": self._work_reader.read_child,
        }
        return readers[kind](keys, where, scope) or UNREADABLE

    def _find_kind(self, where: KeyPath) -> str | None:
        """The one key that gives a task its kind. None or several are reported."""
        kinds = [key for key in self._document.keys(where) if key in _KIND_KEYS]
        if len(kinds) == 1:
            return kinds[0]
        if kinds:
            message = f"A task has one kind, but this has '{kinds[0]}' and '{kinds[1]}'."
            cure = "Make two tasks."
            if (*where, kinds[1]) in self._document.added:
                cure = f"To change its kind, add `{kinds[0]}: null`."
            self._document.report_key((*where, kinds[1]), f"{message} {cure}")
        elif not self._document.has_refusal(where):
            choices = ", ".join(_KIND_KEYS)
            message = f"The task '{where[-1]}' does nothing. Give it one of: {choices}."
            if names_in_base := self._document.added.get(where):
                hint = suggest(str(where[-1]), names_in_base)
                message = f"There is no task '{where[-1]}' to change. {hint}"
            self._document.report_key(where, message)
        return None

    def _check_keys_suit(self, kind: str, where: KeyPath) -> None:
        for key in self._document.keys(where):
            if key in _GOES_ONLY_WITH and kind not in _GOES_ONLY_WITH[key]:
                owners = " or ".join(f"'{owner}'" for owner in _GOES_ONLY_WITH[key])
                message = f"'{key}' goes with {owners}, and this task has '{kind}'."
                self._document.report_key((*where, key), message)

    def _read_group(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Group:
        tasks = self.read(keys.get("tasks"), scope)
        if not tasks and not self._document.has_refusal(where):
            self._document.report_key((*where, "tasks"), "A group needs at least one task.")
        return Group(tasks)

    def _read_when(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Expression | None:
        if not keys.get("when"):
            return None
        return self._context.expression(keys["when"], (*where, "when"), scope, "boolean")

    def _read_output(self, keys: Keys, where: KeyPath) -> OutputType:
        if "output" not in self._document.keys(where):
            return OutputType()
        return self._output_reader.read(keys.get("output"), (*where, "output"))

    def _read_timeout(self, keys: Keys, work: Work) -> float | None:
        if not _takes_defaults(work):
            return seconds(keys.get("timeout"))
        timeout = keys.get("timeout", self._defaults.get("timeout"))
        return seconds(timeout) or _DEFAULT_TIMEOUT

    def _read_retries(self, keys: Keys, work: Work) -> int:
        if "retries" in keys:
            return int(keys["retries"])
        if "retries" in self._defaults and _takes_defaults(work):
            return int(self._defaults["retries"])
        if isinstance(work, Agent):
            return _DEFAULT_AGENT_RETRIES
        return 0

    def _read_env(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> dict[str, Template]:
        return {
            name: self._context.template(value, (*where, "env", name), scope)
            for name, value in keys.get("env", {}).items()
        }

    def _read_cwd(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Template | None:
        if not keys.get("cwd"):
            return None
        return self._context.template(keys["cwd"], (*where, "cwd"), scope)

    def _read_fresh(self, keys: Keys, where: KeyPath, work: Work) -> bool:
        """Whether the task gets a conversation of its own, as declared or as other keys imply."""
        may_talk = isinstance(work, Agent | Group | ChildRecipe)
        cause = _key_that_implies_fresh(keys, may_talk)
        if cause is None:
            return bool(keys.get("fresh", "for_each" in keys))
        if may_talk and keys.get("fresh") is False:
            message = f"'{cause}' needs a fresh conversation. Remove `fresh: false`."
            self._document.report((*where, "fresh"), message)
        return True

    def _read_for_each(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Template | None:
        if "for_each" not in self._document.keys(where):
            return None
        self.for_each_scopes[scope.task] = scope
        value = keys.get("for_each", [])
        at = (*where, "for_each")
        if isinstance(value, list):
            return Template(list(self._context.templates(value, at, scope)))
        if not isinstance(parse_scalar(value), str):
            message = f"'for_each' takes a list, not {value}. To count, use range()."
            self._document.report(at, message)
        return self._context.expression(value, at, scope, "array")

    def _read_ordered(self, keys: Keys, where: KeyPath) -> bool:
        if "ordered" in keys and "for_each" not in self._document.keys(where):
            message = "'ordered' goes with 'for_each'. To put tasks in order, use 'needs'."
            self._document.report_key((*where, "ordered"), message)
        return bool(keys.get("ordered"))

    def _read_min_success(self, keys: Keys, where: KeyPath) -> int | None:
        if "min_success" not in keys:
            return None
        least = int(keys["min_success"])
        written = self._document.keys(where)
        key = "panel" if "panel" in written else "for_each"
        count = _known_count(keys, key)
        if key not in written:
            message = "'min_success' goes with 'panel' or 'for_each'. For one task use 'optional'."
            self._document.report_key((*where, "min_success"), message)
        elif count is not None and least > count:
            message = f"'min_success' is {least}, but '{key}' has only {count}."
            self._document.report((*where, "min_success"), message)
        return least

    def _read_cache(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> CacheSpec | None:
        if not _is_cached(keys):
            return None
        cache = keys["cache"]
        if not isinstance(cache, Mapping) or "files" not in cache:
            return CacheSpec()
        files = self._context.templates(listed(cache["files"]), (*where, "cache", "files"), scope)
        return CacheSpec(files)

    def _read_needs(
        self, keys: Keys, scope: TemplateScope, uses: list[TemplateUse]
    ) -> tuple[str, ...]:
        """The names of the tasks that are under `needs`, or that `uses` mention."""
        listed_needs = self._listed_needs(keys, scope)
        needs = list(dict.fromkeys(listed_needs + self._mentioned_needs(uses, scope.task)))
        self.listed_needs[scope.task] = listed_needs
        self.needs[scope.task] = needs
        return tuple(need[-1] for need in needs)

    def _listed_needs(self, keys: Keys, scope: TemplateScope) -> list[TaskPath]:
        needs = []
        for index, name in enumerate(listed(keys.get("needs"))):
            if need := self.names.find(name, scope):
                needs.append(need)
            else:
                where = (*key_path_of(scope.task), "needs", index)
                self._document.report(where, self.names.explain_unknown(name, scope))
        return needs

    def _mentioned_needs(self, uses: list[TemplateUse], task: TaskPath) -> list[TaskPath]:
        needs = []
        for use in uses:
            for mention in use.template.mentions:
                if mention.chain[0] != "tasks":
                    continue
                need = self.names.find(str(mention.chain[1]), use.scope)
                # A group's `until` may mention its inner tasks, but it doesn't need them to start.
                if need and need[:-1] != task:
                    needs.append(need)
        return needs


def _takes_defaults(work: Work) -> bool:
    """Default timeouts and retries are for real work: not for a group, nor a person's answer."""
    return isinstance(work, Agent | Shell | Action)


def _is_cached(keys: Keys) -> bool:
    return bool(keys.get("cache")) or keys.get("cache") == {}


def _key_that_implies_fresh(keys: Keys, may_talk: bool) -> str | None:
    if has_worktree(keys):
        return "worktree"
    if _is_cached(keys):
        return "cache"
    if keys.get("repeat", {}).get("fresh"):
        return "repeat.fresh"
    # An agent's folder and variables are fixed when its conversation starts.
    if may_talk and keys.get("cwd"):
        return "cwd"
    if may_talk and keys.get("env"):
        return "env"
    return None


def _known_count(keys: Keys, key: str) -> int | None:
    """How many members a `panel` has, or items a `for_each`, if that is known before the run."""
    value = keys.get(key)
    if isinstance(value, list):
        return len(value)
    if key == "panel" and value and not is_template(value):
        return 1
    return None
