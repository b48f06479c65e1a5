"""How a task with `plan_approval` expands into a plan, its approval and then the work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from teamflow.recipe.model import Agent, Approval, OutputType, TaskSpec
from teamflow.recipe.templates.template import Template
from teamflow.results import Status, TaskKind
from teamflow.scheduler import parent_endings
from teamflow.scheduler.expansion import adopt_result
from teamflow.scheduler.instructions import NoteJudgement
from teamflow.scheduler.node_builder import step_of
from teamflow.scheduler.nodes import EffectOnDependants, Expansion, TaskEnding, TaskNode
from teamflow.scheduler.tree import TaskTree
from teamflow.scheduler.worktree_assignment import refuse_conflicts

MOST_PLANS = 3

# These go into fingerprints, so rewording one would make every resume plan again.
_QUESTION = "{teammate} plans:\n\n{plan}\n\nApprove this plan?"
_PLAN = """\
Plan the task below, and don't start on it: for now you can only read. Answer with the plan alone. \
It must be approved before you may carry it out.

{}"""
_REVISE = """\
Your plan was not approved. Answer with a new plan that takes account of this feedback:

{}"""
_JUDGE = """\
{teammate} has been given this task:

<task>
{task}
</task>

Before it starts, it needs your approval of this plan:

<plan>
{plan}
</plan>

Approve it if carrying it out would do the task well. If not, say in your comment what \
must change."""
_WORK = """\
Your plan is approved.{comment} Now carry out the task:

{task}"""
_DECISION = OutputType(
    "schema",
    {
        "type": "object",
        "properties": {"approved": {"type": "boolean"}, "comment": {"type": "string"}},
        "required": ["approved"],
    },
)


def expand_plan(tree: TaskTree, node: TaskNode) -> Expansion:
    """Ask for a plan until one is approved, and then have its author carry it out."""
    agent = node.task.work
    assert isinstance(agent, Agent)
    task = replace(node.task, when=None, worktree=False, work=replace(agent, plan_approval=None))
    working = replace(node.context, conversation=node.conversation_name)
    planning = replace(working, read_only=True)
    judging = replace(node.context, fresh=True, read_only=True)
    ask_for_plan: Callable[[str], str] = _PLAN.format
    comment = ""

    for number in range(1, MOST_PLANS + 1):
        plan_task = replace(task, output=OutputType())
        plan = step_of(node, f".plan#{number}", plan_task, planning, ask_for_plan)
        yield [plan]
        if plan.status is not Status.COMPLETED:
            return parent_endings.ending_from_children([plan])

        # Of a pool, the teammate that made the plan is the one to revise it and carry it out.
        author = tree.teammates[str(plan.result.teammate)].definition.local_name
        by_author = Agent(agent.prompt, (Template.literal(author),), overrides=agent.overrides)
        task = replace(task, work=by_author)
        prompt = agent.prompt.text(node.template_variables(teammate=author))
        judge_task = _approval_task(task, agent.plan_approval, author, prompt, plan.result.output)
        approval = step_of(node, f".approval#{number}", judge_task, judging)
        yield [approval]
        if approval.status is not Status.COMPLETED:
            return parent_endings.ending_from_children([approval])
        if approval.kind is TaskKind.AGENT and not approval.result.kept:
            tree.instruct(NoteJudgement(plan.result.snapshot(), approval.result.snapshot()))

        comment = approval.result.output.get("comment") or ""
        if approval.result.output["approved"]:
            work = step_of(node, ".work", task, working, _replace_with(_go_ahead(prompt, comment)))
            yield [work]
            if work.status is Status.COMPLETED:
                refuse_conflicts(node)
            return adopt_result(node, work)
        ask_for_plan = _replace_with(_REVISE.format(comment or "(none was given)"))
    return _refuse(node, comment)


def _approval_task(
    task: TaskSpec, approver: str | None, author: str, prompt: str, plan: str
) -> TaskSpec:
    """The task in which a person or a teammate judges a plan."""
    if approver == "human":
        question = _QUESTION.format(teammate=author, plan=plan)
        return TaskSpec(task.name, Approval(Template.literal(question)))
    text = _JUDGE.format(teammate=author, task=prompt, plan=plan)
    judge = Agent(Template.literal(text), (Template.literal(approver),))
    return TaskSpec(task.name, judge, output=_DECISION, timeout=task.timeout, retries=task.retries)


def _go_ahead(prompt: str, comment: str) -> str:
    remark = f" The approver adds: {comment}" if comment else ""
    return _WORK.format(comment=remark, task=prompt)


def _replace_with(text: str) -> Callable[[str], str]:
    """A `wrap_prompt` that sends `text` in place of the task's prompt."""
    return lambda prompt: text


def _refuse(node: TaskNode, last_comment: str) -> TaskEnding:
    node.children = []  # so that the run reports one verdict, this task's, whoever refused
    verdict = f"its plan was refused {MOST_PLANS} times: {last_comment or 'no comment'}"
    node.result.verdict = verdict
    return TaskEnding(Status.SKIPPED, EffectOnDependants.REFUSED, verdict)
