"""A recipe that has been loaded and checked.

The classes that are never compared have `eq=False`, which takes a third off the time that every
start spends defining them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from teamflow.recipe.templates.template import Expression, Template
from teamflow.recipe.workspace import WorkspaceSpec, WorktreeStartSpec
from teamflow.teammates import Capabilities


@dataclass(frozen=True, slots=True)
class ActionTraits:
    """What an action declares of itself, so that no other code has to know it by name."""

    # It is cheap, and must see the world as it is now, so it is never kept or cached.
    always_computed: bool = False
    gives_verdict: bool = False  # a run can't pass if this action was lost to a failure
    gives_findings: bool = False  # its output is findings that the run reports
    applies_patch: bool = False  # it changes files, so it takes turns with other writers
    only_reads: bool = False  # it runs no command and changes nothing, so a dry run may call it
    later_fields: tuple[str, ...] = ()  # those that its output has gained since the first release
    commits_patch: bool = False

    @property
    def delivers_patch(self) -> bool:
        """Whether it gets a patch to the user, in their files or on a branch."""
        return self.applies_patch or self.commits_patch


@dataclass(frozen=True, eq=False, slots=True)
class Catalog:
    """The types of backend and the actions that a recipe may use."""

    capabilities: Mapping[str, Capabilities]  # by backend type; only those in use are looked up
    actions: Mapping[str, Mapping[str, Any]]  # each parsed schemas/actions/NAME.schema.json
    action_traits: Mapping[str, ActionTraits] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Input:
    """An entry of `inputs`: a value that is given when a run starts."""

    name: str
    type: str = "string"
    required: bool = True
    default: Any = None
    description: str | None = None
    choices: tuple[Any, ...] | None = None
    is_command: bool = False  # `type: command`, which is text in every other way
    may_be_empty: bool = True


@dataclass(frozen=True, slots=True)
class Limits:
    """A recipe's `limits`. Times are in seconds."""

    parallel: int = 8
    timeout: float | None = None
    cost_usd: float | None = None
    tokens: int | None = None
    wakeups: int = 20
    added_tasks: int = 100
    wait: float = 600.0  # for a backend that is down or out of quota
    from_inputs: Mapping[str, Template] = field(default_factory=dict)  # see `numbers.py`


@dataclass(frozen=True, slots=True)
class OutputType:
    """What a task's `output` key says that it gives."""

    kind: Literal["text", "json", "findings", "schema"] = "text"
    schema: Mapping[str, Any] | None = None  # the author's, for kind "schema"


@dataclass(frozen=True, eq=False, slots=True)
class Agent:
    """The work of a task with `prompt`: a teammate takes a turn."""

    prompt: Template
    teammates: tuple[Template, ...]  # never empty; several are a pool, unless `panel`
    panel: bool = False
    plan_approval: str | None = None  # a teammate's name, or "human"
    overrides: Mapping[str, Template] = field(default_factory=dict)  # see `overrides.py`


@dataclass(frozen=True, eq=False, slots=True)
class Shell:
    """The work of a task with `run`: a command."""

    command: str | tuple[Template, ...]  # a script, or a program and its arguments
    stdin: Template | None = None
    ok_codes: frozenset[int] = frozenset({0})


@dataclass(frozen=True, eq=False, slots=True)
class Action:
    """The work of a task with `uses`: a step that is built into teamflow."""

    uses: str
    arguments: Template  # renders to a mapping
    traits: ActionTraits = ActionTraits()


@dataclass(frozen=True, eq=False, slots=True)
class Approval:
    """The work of a task with `ask`: a person says yes or no, or gives the `answer` it takes."""

    question: Template
    answer: Template | None = None  # renders to a list of choices, or to "text"
    default: Template | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Group:
    """The work of a task with `tasks` of its own."""

    tasks: Mapping[str, TaskSpec]


@dataclass(frozen=True, eq=False, slots=True)
class ChildRecipe:
    """The work of a task with `recipe`: another recipe, called with inputs."""

    recipe: Recipe
    arguments: Template  # renders to a mapping


Work = Agent | Shell | Action | Approval | Group | ChildRecipe


@dataclass(frozen=True, eq=False, slots=True)
class Repeat:
    """A task's `repeat`: it goes round until the condition holds, `max` times at most."""

    until: Expression
    max: int
    every: float | None = None  # the least seconds between the starts of two rounds
    fresh: bool = False  # each round has conversations of its own
    accepts_last: bool = False  # `at_max: accept`
    give_up_when: Expression | None = None
    reason: Template | None = None  # why a round is not good enough
    from_inputs: Mapping[str, Template] = field(default_factory=dict)  # see `numbers.py`


@dataclass(frozen=True, slots=True)
class CacheSpec:
    """A task's `cache`: which files its result depends on."""

    files: tuple[Template, ...] | None = None  # None: the whole work tree


@dataclass(frozen=True, eq=False, slots=True)
class TaskSpec:
    """A task as it is written, before any expansion."""

    name: str
    work: Work
    description: str | None = None
    # Declared and inferred from this task's own templates. Each is the nearest task of that name
    # other than this one: a sibling, else one in an enclosing group. A group doesn't list what
    # only its inner tasks need.
    needs: tuple[str, ...] = ()
    when: Expression | None = None  # judged for each item, if it mentions this task's `item`
    always: bool = False
    optional: bool = False
    output: OutputType = OutputType()
    # `timeout`, `retries` and `env` have the recipe's `defaults` and the built-in ones applied.
    timeout: float | None = None
    retries: int = 0
    env: Mapping[str, Template] = field(default_factory=dict)
    priority: int = 0
    cwd: Template | None = None
    fresh: bool = False  # as declared, or as implied by this task's other keys
    for_each: Expression | Template | None = None
    ordered: bool = False  # the items of `for_each` run one after another
    min_success: int | None = None
    repeat: Repeat | None = None
    worktree: bool = False
    worktree_start: WorktreeStartSpec | None = None
    cache: CacheSpec | None = None
    from_inputs: Mapping[str, Template] = field(default_factory=dict)  # see `numbers.py`


@dataclass(frozen=True, eq=False, slots=True)
class Recipe:
    """One recipe file, with its child recipes loaded into the tasks that call them."""

    path: Path
    name: str
    description: str | None = None
    inputs: Mapping[str, Input] = field(default_factory=dict)
    backends: Mapping[str, Template] = field(default_factory=dict)  # each renders to its keys
    teammates: Mapping[str, Template] = field(default_factory=dict)  # likewise
    tasks: Mapping[str, TaskSpec] = field(default_factory=dict)
    limits: Limits = Limits()
    output: Template | None = None
    workspace: WorkspaceSpec | None = None
    uses_notes: bool = False  # it, or a child recipe, names the notes folder
    added_task: TaskSpec | None = None  # `defaults`, as they apply to an agent task added in a run
    notify: str | tuple[str, ...] | None = None  # a script, or a program and its arguments
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # all that it was read from: its own, prompts, schemas, children
    user_backends: frozenset[str] = frozenset()  # those of `backends` that it doesn't declare
    # Only the outermost recipe has these four, and they cover its children.
    address: str | None = None  # if it was named as git+URL@REF#PATH
    pins: Mapping[str, str] = field(default_factory=dict)  # the commit of each git+URL@REF
    settings: Mapping[str, str] = field(default_factory=dict)  # `--set`, by path
    texts: Mapping[Path, bytes] = field(default_factory=dict, repr=False)  # of its unshared files
    # What is known of its output before a run, as a JSON Schema that may hold cycles.
    output_type: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
