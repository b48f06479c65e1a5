"""Cost by teammate and backend on the real CLIs, against what the scripted model has answered."""

import json
import re
from collections import Counter

from teamflow.cli import report_formats
from teamflow.reports import costs
from teamflow.results import Usage
from tests.support.model import Call, Hang, Read, Refuse, steps
from tests.support.runs import latest, resume, write
from tests.support.steps import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.waiting import eventually, live_processes

CALL = INPUT_TOKENS + OUTPUT_TOKENS
TEAM = """
    teammates:
      lead: {backend: [claude, codex], can: delegate, prompt: I am role-lead.}
      clara: {backend: claude, prompt: I am role-clara.}
      cody: {backend: codex, prompt: I am role-cody.}
      gem: {backend: gemini, model: gemini-2.5-flash, prompt: I am role-gem.}
    tasks:
      plan: {teammate: lead, prompt: Hand it out.}
    """
HAND_OUT = Call("team", "add_task", teammate="gem", prompt="Help.", name="help")


def recipe(who):
    return f"{TEAM}  check: {{{who}, prompt: Check it., needs: plan}}"


def teammate_of(request):
    """Others' roles come after a teammate's own."""
    return re.search(r"role-(\w+)", request.text)[1]


def test_each_call_is_counted_once_and_for_who_made_it(teamflow, model, repo):
    answered = Counter()
    hanging = set()

    def reply_to(request):
        if (teammate_of(request), request.vendor) == ("lead", "claude"):
            return steps(HAND_OUT, Refuse(401))(request)
        if "Check it." in request.prompt and len(hanging) < 3:
            return steps(Read("README.md"), Hang())(request)
        return "Done."

    def script(request):
        reply = reply_to(request)
        if isinstance(reply, Hang):
            hanging.add(request.vendor)
        elif not isinstance(reply, Refuse):
            answered[teammate_of(request), request.vendor] += CALL
        return reply

    def stored():
        spent = Counter()
        for spend in latest().spending.spends():
            spent[spend.teammate, spend.backend] += spend.usage.tokens
        return spent

    model.script = script
    runner = teamflow.start("run", write(recipe("panel: [clara, cody, gem]")))
    eventually(lambda: len(hanging) == 3 or runner.poll() is not None, 200)
    assert runner.poll() is None, teamflow.finish(runner).err
    eventually(lambda: stored() == answered)
    runner.kill()
    runner.wait()
    eventually(lambda: not live_processes(), 15)
    assert stored() == answered

    ran = resume(recipe("teammate: cody"))
    assert ran.status == "passed", ran
    assert stored() == answered
    assert {("lead", "claude"), ("lead", "codex"), ("gem", "gemini")} < set(answered)
    assert ran.usage.tokens == answered.total()
    for table in (costs.by_teammate, costs.by_backend, costs.by_task):
        assert sum((row.usage for row in table(ran)), Usage()) == ran.usage
    team = json.loads(report_formats.render(ran, format="json"))["team"]
    assert sum((Usage(**row["usage"]) for row in team), Usage()) == ran.usage
    assert [sorted(row["backends"]) for row in team if row["name"] == "lead"] == [
        ["claude", "codex"]
    ]
    assert sum(span.usage.tokens for span in ran.timeline.spans) == answered.total()
