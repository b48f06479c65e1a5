from dataclasses import replace

import pytest

from teamflow.errors import TeamflowError
from teamflow.recipe.binding import bind_backends, bind_teammates
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.read.loader import load as load_file
from teamflow.teammates import BackendConfig, Capabilities, McpServer

RECIPE = """
    inputs: {model: {default: big}, backend: {default: codex}}
    backends:
      tool: {type: command, command: [sleep, 0.50], args: -v, env: {N: 1.0}}
      claude: {parallel: 2}
    teammates:
      dev:
        backend: ["{{ inputs.backend }}", claude]
        model: "{{ inputs.model }}"
        prompt: You are {{ env.WHO }}.
        allow: git log
        can: message
        mcp: {docs: {command: serve, args: [--port, 80]}}
    """


def context(**inputs):
    return {"inputs": {"model": "big", "backend": "codex", **inputs}, "env": {"WHO": "Ada"}}


@pytest.fixture
def bind(load, catalog):
    def bind(override=None, **inputs):
        recipe = load(RECIPE)
        backends = bind_backends(recipe, context(**inputs))
        return bind_teammates(recipe, context(**inputs), backends, catalog, override)["dev"]

    return bind


def test_backends_are_plain_values_and_the_callers_win(load):
    theirs = BackendConfig("claude", "claude", model="small")
    backends = bind_backends(load(RECIPE), context(), {"claude": theirs})
    options = {"command": ["sleep", "0.50"], "args": ["-v"]}
    tool = BackendConfig("tool", "command", env={"N": "1.0"}, options=options)
    assert backends == {"tool": tool, "claude": theirs}


def test_a_teammate_is_rendered(bind):
    dev = bind()
    assert [(b.name, b.parallel) for b in dev.backends] == [("codex", None), ("claude", 2)]
    assert (dev.role, dev.model, dev.allow) == ("You are Ada.", "big", ("git log",))
    assert dev.can == {"message"}
    assert dev.mcp == {"docs": McpServer("serve", ("--port", "80"))}
    assert bind(model="").model is None


def test_an_override_drops_a_model_that_was_meant_for_another_backend(bind):
    assert [backend.name for backend in bind("claude").backends] == ["claude"]
    assert (bind("claude").model, bind("codex").model) == (None, "big")


def test_what_a_template_chose_is_checked_when_it_is_bound(bind):
    with pytest.raises(TeamflowError, match=r"'dev': Unknown backend 'codx'. Did you mean 'codex'"):
        bind(backend="codx")
    with pytest.raises(TeamflowError, match="`mcp`, which the backend 'tool' can't honour"):
        bind("tool")


def test_with_none_declared_there_is_one_agent_on_auto(load, catalog):
    [agent] = bind_teammates(load("name: x"), {}, {}, catalog).values()
    assert (agent.name, agent.backends) == ("agent", (BackendConfig("auto", "auto"),))


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("backends: {b: {type: comand}}", "Did you mean 'command'?"),
        ("backends: {b: {model: m}}\nteammates: {a: {backend: b}}", "needs a 'type'"),
        ("backends: {b: {type: command}}", "needs 'command'"),
        ("backends: {b: {type: claude, memory: 1}}", "Unknown key 'memory'"),
        ("backends: {b: {type: auto, among: [claude, codx]}}", "Did you mean 'codex'?"),
        ("backends: {b: {type: auto, among: b}}", "which is an auto"),
        ("backends: {b: {type: auto, prefer: speed}}", "Choose from: cost, latency, order"),
        ("teammates: {a: {backend: openai}}", "Declare one of `type: openai`"),
        ("teammates: {user: }", "reserved"),
        ("teammates: {Ann: , ann: }", "share an inbox"),
        ("teammates: {a: {can: [mesage]}}", "Did you mean 'message'?"),
        ("teammates: {a: {mcp: {team: {command: x}}}}", "reserved"),
        ("teammates: {a: {mcp: {m: {command: x, url: y}}}}", "or 'url'"),
        (
            "backends: {b: {type: command, command: x}}\nteammates:\n  a: {backend: b, effort: x}",
            "3:19: Teammate 'a' has `effort`, which the backend 'b' can't honour",
        ),
    ],
)
def test_literal_slips_are_caught_at_load(problem, recipe, expected):
    assert expected in problem(recipe)


def test_a_plug_ins_keys_come_from_its_capabilities(write, catalog):
    keys = {"region": {"type": "string"}, "seats": {"type": "integer"}}
    catalog = replace(catalog, capabilities={"acme": Capabilities(keys=keys)})
    source = "backends: {a: {type: acme, region: 01, seats: %s}}"
    recipe = load_file(write("r.yaml", source % "'{{ env.N }}'"), catalog)
    backends = bind_backends(recipe, {"env": {"N": "x"}})
    assert backends["a"].options == {"region": "01", "seats": "x"}
    with pytest.raises(TeamflowError, match="Backend 'a': 'seats' must be a whole number"):
        bind_teammates(replace(recipe, teammates={}), {}, backends, catalog)
    with pytest.raises(RecipeError, match="'seats' must be a whole number"):
        load_file(write("r.yaml", source % "x"), catalog)


def test_an_override_need_not_suit_a_teammate_whose_tasks_are_switched_off(load, catalog):
    recipe = load("""
        inputs: {fix: {default: ""}}
        backends: {tool: {type: command, command: [cat]}}
        teammates: {reader: {}, fixer: {max_turns: 3}}
        tasks:
          read: {teammate: reader, prompt: Read.}
          fix:
            when: inputs.fix != ""
            tasks: {edit: {teammate: fixer, prompt: Fix.}}
        """)

    def bind(fix):
        names = {"inputs": {"fix": fix}}
        return bind_teammates(recipe, names, bind_backends(recipe, names), catalog, "tool")

    assert list(bind("")) == ["reader"]
    with pytest.raises(TeamflowError, match="'fixer' has `max_turns`"):
        bind("yes")
