"""A task's own `model`, `effort` and `access`, on the real CLIs."""

from tests.support.model import Write, steps
from tests.support.runs import run

MODELS = {"claude": "claude-opus-4-6", "codex": "gpt-5.5", "gemini": "gemini-2.5-pro"}
RECIPE = """
    inputs: {models: {type: object}}
    teammates: {claude: {backend: claude}, codex: {backend: codex}, gemini: {backend: gemini}}
    x-all: &all {panel: [claude, codex, gemini]}
    tasks:
      a: {<<: *all, prompt: Write a}
      b:
        <<: *all
        needs: a
        prompt: Write b
        access: write
        model: "{{ inputs.models[teammate] }}"
        effort: "{{ '' if teammate == 'gemini' else 'high' }}"
      c: {<<: *all, needs: b, prompt: Write c}
      d: {<<: *all, needs: c, prompt: Write d, access: write}
"""


def task_of(request):
    return request.prompt.rpartition("Write ")[2][0]


def settings_of(request):
    effort = request.body.get("output_config") or request.body.get("reasoning") or {}
    return request.model, effort.get("effort")


def test_they_hold_for_one_turn_of_a_conversation(model, repo):
    def script(request):
        task = task_of(request)
        return steps(Write(f"{task}-{request.vendor}", "x\n"), f"answer-to-{task}")(request)

    model.script = script
    ran = run(RECIPE, {"models": MODELS})
    assert ran.status == "passed", ran
    turns = {(request.vendor, task_of(request)): request for request in model.requests}
    written = {path.name for path in repo.path.glob("?-*")}
    assert written == {f"{task}-{vendor}" for task in "bd" for vendor in MODELS}
    for vendor, own_model in MODELS.items():
        before, during, after = (settings_of(turns[vendor, task]) for task in "abc")
        assert during == (own_model, None if vendor == "gemini" else "high")
        assert before == after != during
        assert all(f"answer-to-{task}" in turns[vendor, "c"].text for task in "ab")
    # Only a change of model or effort takes a new session.
    assert ran.told.count("is rebuilt") == 2 * len(MODELS)
