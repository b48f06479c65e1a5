"""Agents that misbehave, seen through the real command."""

import json
from pathlib import Path

import pytest

# Its sessions are files in the working directory, which all its teammates share.
AGENT = """
import json, os, sys
def send(**message): print(json.dumps(message), flush=True)
for request in map(json.loads, sys.stdin):
    params, result = request.get("params", {}), {}
    session = params.get("sessionId") or f"{os.getpid()}.session"
    if request["method"] == "initialize":
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    elif request["method"] == "session/new":
        result = {"sessionId": session}
    elif request["method"] == "session/load" and not os.path.exists(session):
        send(id=request["id"], error={"code": -32002, "message": "No such session"})
        continue
    elif request["method"] == "session/prompt":
        prompt = params["prompt"][-1]["text"]
        print(prompt, file=open(session, "a"), flush=True)
        text, result = open(session).read(), {"stopReason": "end_turn"}
        if prompt.startswith("Review"):
            call = {"toolCallId": "1", "title": "cat app.py", "kind": "execute"}
            options = [{"optionId": "no", "name": "No", "kind": "reject_once"}]
            asking = {"sessionId": session, "toolCall": call, "options": options}
            send(id="ask", method="session/request_permission", params=asking)
            sys.stdin.readline()
            text = '{"findings": [], "could_not_review": "Every call was denied."}'
        if prompt.startswith("Shout"):
            print("e" * 1_000_000, file=sys.stderr, flush=True)
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
        send(method="session/update", params={"sessionId": session, "update": update})
    send(id=request["id"], result=result)
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**tasks):
        backends = {"fake": {"type": "acp", "command": ["python", "-c", AGENT]}}
        teammates = {name: {"backend": "fake"} for name in ("ann", "bob")}
        recipe = {"backends": backends, "teammates": teammates, "tasks": tasks}
        Path("r.yaml").write_text(json.dumps(recipe))
        return "r.yaml"

    return write


def test_each_teammate_resumes_its_own_session_and_a_lost_one_is_rebuilt_once(teamflow, recipe):
    team = ["ann", "bob"]
    path = recipe(
        first={"panel": team, "prompt": "Remember {{ teammate }}-secret"},
        gate={"needs": "first", "ask": "Go on?"},
        again={"needs": "gate", "panel": team, "prompt": "What do you remember?"},
    )
    assert teamflow("run", path).code == 4
    [bobs] = [each for each in Path().glob("*.session") if "bob-secret" in each.read_text()]
    bobs.unlink()
    resumed = teamflow("resume", "--yes", "--json")
    answers = resumed.json["output"]
    assert answers["ann"] == "Remember ann-secret\nWhat do you remember?\n"
    assert "bob-secret" in answers["bob"] and "ann-secret" not in answers["bob"]
    [notice] = [line for line in resumed.err.splitlines() if line.startswith("!")]
    assert "bob" in notice and "conversation" in notice
    assert len(list(Path().glob("*.session"))) == 2


def test_a_reviewer_whose_calls_were_denied_fails_and_the_denials_are_shown(teamflow, recipe):
    ended = teamflow("run", recipe(a={"teammate": "ann", "prompt": "Review", "output": "findings"}))
    assert ended.code == 3
    assert "denied: cat app.py" in ended.err and "could not review" in ended.err


def test_a_flood_on_stderr_blocks_nothing_and_is_all_on_disk(teamflow, recipe):
    assert teamflow("run", recipe(a={"teammate": "ann", "prompt": "Shout"})).out == "Shout\n"
    assert "e" * 1_000_000 in teamflow("logs").out
