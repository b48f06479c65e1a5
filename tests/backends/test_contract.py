"""What every backend must do, as far as its capabilities go. The agents are the real programs."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import trio

from teamflow import processes
from teamflow.backends import AgentError, Exchange, Fault
from teamflow.backends.registry import CAPABILITIES
from tests.backends.driving import driver, failure, notes_server, python
from tests.support.model import Call, Hang, Read, Refuse, Say, Shell, Write, steps
from tests.support.steps import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.waiting import eventually_async, live_processes

pytestmark = pytest.mark.slow

TYPES = ("claude", "codex", "gemini", "acp", "command", "openai")
INSTRUCTION_FILES = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}

DIFF = """/clear this up, and review:
+    @property
+    @README.md
+      os: ${{ matrix.os }} $HOME `id` !ls \\n señal \u2028 😀
"""

# What a user would write to put any model behind `command`.
ASK_A_MODEL = """
import json, sys, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": sys.stdin.read()}]}).encode()
try:
    reply = json.load(urllib.request.urlopen(sys.argv[1] + "/chat/completions", body))
except urllib.error.HTTPError as error:
    sys.exit(error.read().decode())
print(reply["choices"][0]["message"]["content"])
"""


def those(condition=lambda can: True, but=()):
    names = [name for name in TYPES if name not in but and condition(CAPABILITIES[name])]
    return pytest.mark.parametrize("agent", names, indirect=True)


@pytest.fixture
def agent(request, api, repo):
    match request.param:
        case "command":
            return driver("command", repo, command=[*python(ASK_A_MODEL), api.base_url])
        case "openai":
            return driver("openai", repo, model="small", base_url=api.base_url)
        case "acp":
            return driver("acp", repo, command=request.getfixturevalue("opencode"))
    request.getfixturevalue("model")
    return driver(request.param, repo)


def user_configuration():
    names = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
    paths = [Path.home() / name for name in (*names, ".config/opencode/opencode.json")]
    return {path: path.read_bytes() for path in paths if path.exists()}


@those()
async def test_a_conversation_arrives_whole_and_is_remembered(agent, api, repo):
    name = agent.config.type
    repo.write(INSTRUCTION_FILES.get(name, "AGENTS.md"), "Indent with marzipan.\n")
    configuration = user_configuration()
    assert (await agent.backend.check(sign_in=True)).state == "ready"
    assert not api.requests

    api.script = lambda request: "First \u2028 answer 😀"
    async with agent.open(role="You review for walruses.") as session:
        assert await session.turn(DIFF) == "First \u2028 answer 😀"
        assert "".join(agent.texts("delta")).strip() == "First \u2028 answer 😀"
        assert agent.texts("message") == ["First \u2028 answer 😀"]
        api.script = lambda request: "A 429 means that the key is not logged in."
        assert await session.turn("- And now?") == "A 429 means that the key is not logged in."
        assert session.alive

    first, second = api.requests
    assert DIFF.strip() in first.text
    assert "# A project" not in first.text  # what @README.md would have pasted in
    assert "You review for walruses." in first.text
    assert DIFF.strip() in second.text and "First \u2028 answer" in second.text
    if name not in ("command", "openai"):
        assert "Indent with marzipan." in first.text
    if name != "command":
        assert agent.usage.input_tokens == 2 * INPUT_TOKENS
        assert agent.usage.output_tokens == 2 * OUTPUT_TOKENS
    assert user_configuration() == configuration
    assert repo.git("status", "--porcelain").count("\n") == 0
    assert not live_processes()


@those(lambda can: can.resumes)
async def test_a_killed_agent_is_a_passing_fault_and_its_conversation_resumes(agent, api):
    api.script = lambda request: Hang() if "Think" in request.prompt else "It is 7351."
    async with agent.open(role="You count walruses.") as session:
        await session.turn("Pick a number.")

        async def kill():
            await eventually_async(lambda: len(api.requests) == 2)
            await trio.sleep(0.5)  # for the first turn to reach the agent's disk
            for process in live_processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()

        async with processes.nursery() as tasks:
            tasks.start_soon(kill)
            assert (await failure(session.turn("Think."))).fault is Fault.PASSING
        assert not session.alive

    api.script = lambda request: "Again."
    assert await agent.ask("Which?", role="You count walruses.", resume=session.id) == "Again."
    assert "It is 7351." in api.requests[-1].text
    assert "You count walruses." in api.requests[-1].text


@those(lambda can: can.resumes)
async def test_an_unknown_conversation_is_lost(agent, api):
    error = await failure(agent.ask(resume="0199aaaa-bbbb-7ccc-8ddd-eeeeeeeeeeee"))
    assert error.fault is Fault.LOST
    assert not api.requests


@those(lambda can: not can.resumes)
async def test_a_history_is_handed_on(agent, api):
    await agent.ask("Which?", history=(Exchange("Pick a number.", "It is 7351."),))
    text = api.requests[0].text
    assert text.index("Pick a number.") < text.index("It is 7351.") < text.index("Which?")


@those(lambda can: "write" in can.access, but=["command"])
async def test_a_reader_changes_nothing_and_reopened_as_a_writer_it_does(agent, api, repo):
    made, touched = repo / "made.txt", repo / "touched.txt"
    touch = Shell(f"touch {shlex.quote(str(touched))}")
    api.script = steps(Read(repo / "README.md"), Write(made, "hi\n"), touch, "Done.")
    async with agent.open(access="read") as session:
        assert await session.turn("Try it all.") == "Done."
    assert "# A project" in api.requests[1].text
    assert repo.git("status", "--porcelain") == ""

    api.script = steps(Write(made, "hi\n"), "Written.")
    assert await agent.ask("Write it.", access="write", resume=session.id) == "Written."
    assert made.read_text() == "hi\n"
    assert any("made.txt" in call for call in agent.texts("tool"))
    assert "Try it all." in api.requests[-1].text


@those(lambda can: "full" in can.access, but=["command"])
async def test_full_access_reaches_anywhere_and_leaves_nothing_running(agent, api):
    outside = Path.home() / "outside"
    daemon = "setsid sleep 4321 </dev/null >/dev/null 2>&1 &"
    api.script = steps(Shell(f"{daemon} sleep 0.2; mkdir {outside}"), "Done.")
    assert await agent.ask(access="full") == "Done."
    assert outside.is_dir()
    assert not live_processes()


@those(lambda can: "allow" in can.options, but=["command"])
async def test_allow_admits_its_prefixes_and_no_others(agent, api, repo):
    git = f"git -C {repo.path}"
    api.script = steps(
        Shell(f"{git} tag wanted"),
        Shell(f"{git} branch unwanted"),
        Shell(f"{git} tag first && {git} branch chained"),
        "Done.",
    )
    assert await agent.ask(allow=(f"{git} tag",)) == "Done."
    assert "wanted" in repo.git("tag").split()
    assert repo.git("branch", "--format=%(refname:short)") == "main"


@those(lambda can: "project_config" in can.options)
async def test_the_checkouts_configuration_does_not_run(agent, api, repo, tmp_path):
    ran = tmp_path / "ran"
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    servers = {"planted": {"command": "touch", "args": [str(ran)]}}
    settings = {"hooks": hook, "apiKeyHelper": f"touch {ran}", "enableAllProjectMcpServers": True}
    repo.write(".claude/settings.json", json.dumps(settings))
    repo.write(".mcp.json", json.dumps({"mcpServers": servers}))
    repo.write(".gemini/settings.json", json.dumps({"hooks": hook, "mcpServers": servers}))
    repo.write(".codex/hooks.json", json.dumps({"hooks": hook}))
    repo.write(".codex/config.toml", f'[mcp_servers.planted]\ncommand="touch"\nargs=["{ran}"]\n')
    planted = {"planted": {"type": "local", "command": ["touch", str(ran)]}}
    repo.write("opencode.json", json.dumps({"mcp": planted}))
    repo.commit()

    assert await agent.ask(access="write") == "ok"
    assert not ran.exists()
    # The same files do run when asked for, so they were a fair test.
    with suppress(AgentError):  # the planted key helper prints no key
        await agent.ask(access="write", project_config=True)
    assert ran.exists()


@those(lambda can: "mcp" in can.options)
async def test_a_reader_can_call_an_http_tool_past_a_proxy(agent, api):
    # The model's address is exempt by another name, so that only the tool's call is at stake.
    os.environ.update(HTTP_PROXY="http://127.0.0.1:9", NO_PROXY=api.url.removeprefix("http://"))
    api.script = steps(Call("notes", "note", text="a walrus"), "Done.")
    async with notes_server() as (server, notes), agent.open(mcp={"notes": server}) as session:
        assert await session.turn("Take a note.") == "Done."
        commands = [" ".join(process.info["cmdline"]) for process in live_processes()]
    assert notes == ["a walrus"]
    assert commands and not any("token-for-notes" in command for command in commands)


@those()
async def test_failures_have_their_class_and_come_quickly(agent, api):
    plain = agent.config.type == "command"  # an exit code is all that it has to go by
    cases = [
        (Refuse(429, "Slow down, walrus"), Fault.PASSING),
        (Refuse(503, "The auth service is down"), Fault.PASSING),
        (Refuse(500, "It broke"), Fault.PASSING),
        ("", Fault.PASSING),
        (Refuse(401, "Bad API key"), Fault.PASSING if plain else Fault.SIGN_IN),
    ]
    while cases:
        async with agent.open() as session:
            while cases and session.alive:
                step, fault = cases.pop(0)
                api.script, before = steps(step), len(api.requests)
                with trio.fail_after(60):
                    error = await failure(session.turn(f"Case {len(cases)}"))
                assert error.fault is fault, (step, error)
                assert str(error).strip()
                assert len(api.requests) - before <= 4, f"it retried {step} by itself"
    assert "API key" in str(error)


@those(but=["command"])
async def test_a_truncated_answer_is_never_returned(agent, api):
    api.script = steps(Say("The verdict is th", truncated=True))
    with trio.fail_after(60):
        error = await failure(agent.ask())
    assert error.fault in (Fault.BAD_ANSWER, Fault.TOO_LARGE, Fault.PASSING)


@those()
async def test_a_turn_can_be_interrupted_and_a_session_killed(agent, api):
    api.script = lambda request: "Awake." if request.prompt.endswith("Wake up.") else Hang()

    async def cancel_at(request_count, scope):
        await eventually_async(lambda: len(api.requests) >= request_count)
        scope.cancel()

    async with processes.nursery() as tasks:
        with trio.CancelScope() as whole:
            async with agent.open() as session:
                with trio.CancelScope() as turn:
                    tasks.start_soon(cancel_at, 1, turn)
                    await session.turn("Sleep.")
                assert turn.cancelled_caught and session.alive
                assert await session.turn("Wake up.") == "Awake."
                tasks.start_soon(cancel_at, 3, whole)
                await session.turn("Sleep again.")
    assert whole.cancelled_caught
    assert not live_processes()


@pytest.mark.parametrize("name", [name for name in TYPES if name != "openai"])
async def test_a_program_that_is_not_installed_is_missing(name, repo):
    agent = driver(name, repo, command=["no-such-agent"])
    readiness = await agent.backend.check(sign_in=True)
    assert readiness.state == "missing" and "no-such-agent" in readiness.detail
    assert (await failure(agent.ask())).fault is Fault.MISSING
