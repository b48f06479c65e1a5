"""`teamflow mcp`, with the SDK's client and with the real Claude Code."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.model import Call
from tests.support.runs import latest, write

CHANGE = """
    description: Write a file
    inputs: {text: {}, test: {type: command, default: "true"}}
    tasks:
      name: {ask: Which file?, answer: [a.txt, b.txt]}
      edit:
        worktree: true
        run: printf %s "$TEXT" > "$NAME"
        env: {TEXT: "{{ inputs.text }}", NAME: "{{ tasks.name.output }}"}
      confirm: {ask: "Apply {{ tasks.edit.patch }} as {{ env.DEPLOY_TOKEN }}?"}
      apply: {needs: confirm, uses: apply, with: {patch: "{{ tasks.edit.patch }}"}}
    """


@asynccontextmanager
async def connected(*flags):
    """Gives a function that calls a tool, and returns its data or else the text of its error."""
    arguments = ["-m", "teamflow", "mcp", *flags]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments)
            text = result.content[0].text
            return text if result.is_error else json.loads(text)

        yield call


async def test_an_agent_starts_and_answers_a_run_but_approves_its_patch_only_if_allowed(
    repo, teamflow, tmp_path, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-very-secret-value")
    (repo / "flows").mkdir()
    write(CHANGE, "flows/change.yaml")
    outside = write(CHANGE, tmp_path / "outside.yaml")
    (repo / "linked.yaml").symlink_to(outside)
    text = "@README.md $(touch x) ü\n"
    start = {"recipe": "flows/change.yaml", "inputs": {"text": text}}

    async with connected() as call:
        recipes = {each["recipe"]: each for each in await call("list_recipes")}
        assert {"review", "implement"} < set(recipes)
        assert recipes["flows/change.yaml"]["inputs"]["test"]["choices"] == ["true"]
        for name in (
            str(outside),
            "../outside.yaml",
            "linked.yaml",
            f"git+file://{repo.path}@main#x",
        ):
            assert "has no recipe" in await call("start_run", recipe=name)
        assert "'text' is required" in await call("start_run", recipe=start["recipe"])
        with_command = start | {"inputs": {"text": text, "test": "ls"}}
        assert "--allow-command" in await call("start_run", **with_command)
        assert "Did you mean 'inputs'" in await call("start_run", recipe="review", input={})
        assert latest() is None

        run = (await call("start_run", **start))["run"]
        status = await call("run_status", run=run, wait=50)
        assert status["questions"][0]["expects"] == ["a.txt", "b.txt"]
        assert "not a choice" in await call("answer", run=run, value="c.txt")
        assert (await call("answer", run=run, value="b.txt"))["answered"] == "name"
        [question] = (await call("run_status", run=run, wait=50))["questions"]
        assert (question["task"], question["question"][-7:]) == ("confirm", "as ***?")
        assert "b/b.txt" in (await call("run_status", run=run, task="edit"))["patch"]
        assert "could approve a patch" in await call("answer", run=run, value="yes")
    assert not (repo / "b.txt").exists()

    async with connected("--allow-approve") as call:
        await call("answer", run=run, value="yes")
        assert (await call("run_status", run=run, wait=50))["status"] == "passed"

        # A run that the user began, and that has stopped to wait, is resumed by its answer.
        stopped = teamflow("run", write("tasks: {q: {ask: Name?, answer: text}}"), "--json").json
        await call("answer", run=stopped["run"], value="Ada")
        assert (await call("run_status", run=stopped["run"], wait=50))["output"] == "Ada"
        foreign = teamflow("run", outside, "-i", "text=x", "--json").json["run"]
        assert "Only the user" in await call("answer", run=foreign, value="a.txt")
    assert repo.read("b.txt") == text


def test_claude_code_starts_a_run_and_reads_its_result(model, repo):
    write("""
        inputs: {topic: {}}
        teammates: {writer: {backend: claude}}
        tasks: {line: {prompt: "Write a line on {{ inputs.topic }}."}}
        """)

    def script(request):
        if "Write a line on carts" in request.prompt:
            return "Carts roll."
        if not request.tool_results:
            return Call("teamflow", "start_run", recipe="recipe.yaml", inputs={"topic": "carts"})
        reply = json.loads(re.search(r"\{.*\}", request.tool_results[-1])[0])
        if reply["status"] == "running":
            return Call("teamflow", "run_status", run=reply["run"], wait=50)
        return f"It {reply['status']}: {reply['output']}"

    model.script = script
    server = {"command": sys.executable, "args": ["-m", "teamflow", "mcp"], "alwaysLoad": True}
    config = json.dumps({"mcpServers": {"teamflow": server}})
    command = ["claude", "--print", "--mcp-config", config, "--allowedTools", "mcp__teamflow"]
    done = subprocess.run(
        command, input="Ask the team.", capture_output=True, text=True, timeout=200
    )
    assert done.stdout.strip() == "It passed: Carts roll.", done.stderr
    assert latest().output == "Carts roll."
