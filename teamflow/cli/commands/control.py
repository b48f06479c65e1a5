"""Commands that talk to a run from outside: to answer it, mail it, add to it or stop it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from teamflow.cli.options import json_option, open_run, run_argument, run_option, store_option
from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.text import one_line

if TYPE_CHECKING:
    from teamflow.store.runs.reader import StoredRun


@click.command("approve")
@click.argument("task", required=False)
@click.option("--comment", help="Passed on with the answer.")
@run_option
@store_option
def approve_command(
    task: str | None, comment: str | None, run: str | None, store: str | None
) -> None:
    """Say yes to a question or a plan. TASK is needed only if several wait.

    A question that takes a choice or text gets its default.
    """
    _answer(open_run(store, run), task, comment, approved=True)


@click.command("reject")
@click.argument("task", required=False)
@click.option("--comment", help="Why. A recipe can send it back to the agent.")
@run_option
@store_option
def reject_command(
    task: str | None, comment: str | None, run: str | None, store: str | None
) -> None:
    """Say no to a question or a plan. TASK is needed only if several wait."""
    _answer(open_run(store, run), task, comment, approved=False)


@click.command("answer")
@click.argument("words", nargs=-1, required=True, metavar="[TASK] VALUE")
@run_option
@store_option
def answer_command(words: tuple[str, ...], run: str | None, store: str | None) -> None:
    """Answer a question with a choice or text. TASK is needed only if several wait."""
    from teamflow.store.runs import requests

    if len(words) > 2:
        raise click.UsageError("An answer of several words needs quotes around it.")
    stored = open_run(store, run)
    task = words[0] if len(words) == 2 else None
    if task is None:
        _check_is_no_task(stored, words[0])
    asking = requests.answer(stored, task, words[-1])
    _confirm(stored, f"Answered {asking.id}.")


def _check_is_no_task(run: StoredRun, value: str) -> None:
    """A forgotten answer must not leave the task's name to be taken for it."""
    from teamflow.store.runs.waiting_questions import waiting_questions
    from teamflow.task_ids import short_names

    for question in waiting_questions(run):
        is_choice = isinstance(question.expects, list) and value in question.expects
        if value in short_names(question.id) and not is_choice:
            raise click.UsageError(f"'{value}' is the task. Give the answer after it.")


@click.command("send")
@click.argument("teammate")
@click.argument("text")
@click.option("--urgent", is_flag=True, help="Go ahead of the teammate's other mail.")
@click.option("--interrupt", is_flag=True, help="Stop its turn, which then goes on with TEXT.")
@run_option
@store_option
def send_command(
    teammate: str, text: str, urgent: bool, interrupt: bool, run: str | None, store: str | None
) -> None:
    """Mail TEXT to a teammate. The answer arrives in `teamflow inbox user`.

    With --interrupt, TEAMMATE may also be the task whose turn is meant.
    """
    from teamflow.store.runs import requests, stepping_in

    stored = open_run(store, run)
    if not interrupt:
        requests.send(stored, teammate, text, urgent)
        _confirm(stored, f"Sent to {teammate}.")
    elif task := stepping_in.interrupt(stored, teammate, text):
        note(f"Interrupted {task.id}, which goes on with your message.")
    else:
        _confirm(stored, f"{teammate} has no turn under way, so this was sent as urgent mail.")


@click.command("inbox")
@click.argument("teammate")
@click.option("--unread", is_flag=True, help="Leave out what has been read.")
@run_option
@store_option
@json_option
def inbox_command(
    teammate: str, unread: bool, run: str | None, store: str | None, as_json: bool
) -> None:
    """Show a teammate's mail, or with `user` your own."""
    from teamflow.cli.terminal.mail import message_as_data, message_as_text
    from teamflow.store.runs.requests import team_of
    from teamflow.store.teams.team_folder import check_member
    from teamflow.teammates import LEAD, USER

    team = team_of(open_run(store, run))
    names = [member.name for member in team.members()]
    check_member(teammate, [*names, LEAD, USER])
    inbox = team.inbox(teammate)
    messages = inbox.unread() if unread else inbox.history()
    if as_json:
        echo_json([message_as_data(message) for message in messages])
    elif messages:
        echo("\n\n".join(map(message_as_text, messages)))
    elif unread:
        note(f"No unread mail for {teammate}.")
    else:
        note(f"No mail for {teammate}.")
    if teammate == USER:  # a teammate's mail counts as read only once it has been delivered
        inbox.mark_read(message.id for message in messages if not message.read)


@click.command("add")
@click.argument("teammate")
@click.argument("prompt")
@click.option("--name", help="The task's name. Default: one is made up.")
@click.option("--needs", multiple=True, metavar="TASK", help="A task that must end first.")
@run_option
@store_option
@json_option
def add_command(
    teammate: str,
    prompt: str,
    name: str | None,
    needs: tuple[str, ...],
    run: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Give a teammate of a live run a task, and print the task's id."""
    from teamflow.store.runs import requests

    task = requests.add(open_run(store, run), teammate, prompt, name, _split_at_commas(needs))
    if as_json:
        echo_json({"task": task})
    else:
        echo(task)


@click.command("cancel")
@click.argument("task")
@run_option
@store_option
def cancel_command(task: str, run: str | None, store: str | None) -> None:
    """Stop one task of a live run. The others go on."""
    from teamflow.store.runs import stepping_in

    cancelled = stepping_in.cancel(open_run(store, run), task)
    note(f"Cancelled {cancelled.id}.")


@click.command("retry")
@click.argument("task")
@run_option
@store_option
def retry_command(task: str, run: str | None, store: str | None) -> None:
    """Start a failed, cancelled or stuck task of a live run again."""
    from teamflow.store.runs import stepping_in

    retried = stepping_in.retry(open_run(store, run), task)
    note(f"Trying {retried.id} again.")


@click.command("stop")
@run_argument
@click.option("--force", is_flag=True, help="Don't wait for turns that are under way.")
@store_option
def stop_command(run: str | None, force: bool, store: str | None) -> None:
    """Ask a live run to stop. `teamflow resume` takes it up again."""
    from teamflow.store.runs import requests

    stored = open_run(store, run)
    requests.stop(stored, force)
    if force:
        note(f"Run {stored.header.id} stops now.")
    else:
        note(f"Run {stored.header.id} stops once the turns under way have finished.")


def _answer(run: StoredRun, task: str | None, comment: str | None, *, approved: bool) -> None:
    from teamflow.store.runs import requests

    asking = requests.answer(run, task, approved, comment)
    verb = "Approved" if approved else "Rejected"
    taken = ""
    if approved and asking.default is not None:
        taken = f" with its default, '{one_line(asking.default)}'"
    _confirm(run, f"{verb} {asking.id}{taken}.")


def _confirm(run: StoredRun, message: str) -> None:
    """Say what was done, and that it takes a resume to have any effect if the run isn't live."""
    from teamflow.results import RunStatus

    if run.status is not RunStatus.RUNNING:
        message += f" The run is not live: go on with `teamflow resume {run.header.id}`."
    note(message)


def _split_at_commas(values: tuple[str, ...]) -> list[str]:
    parts = ",".join(values).split(",")
    return [part.strip() for part in parts if part.strip()]
