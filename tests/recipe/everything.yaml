# Every part of the language at once, for tests to change at random.
version: 1
name: everything
inputs:
  n: {type: integer, default: 2, choices: [1, 2], description: How many}
  model: {default: big}
backends:
  lint: {type: command, command: [ruff, check], memory: 0, parallel: 1, env: {PY: 3.11}}
  any: {type: auto, among: [claude, codex], prefer: cost}
prompts:
  rules: "Be brief, {{ inputs.n }} lines."
teammates:
  dev:
    backend: [claude, any]
    model: "{{ inputs.model }}"
    prompt: '{% include "rules" %}'
    access: write
    allow: [pytest]
    max_turns: 5
    can: [message]
    mcp:
      docs: {command: serve, args: [80]}
      web: {url: "http://localhost:1", headers: {A: b}}
  linter: {backend: lint}
defaults: {timeout: 10m, retries: 1, env: {CI: true}}
limits: {parallel: 2, timeout: 3600, cost_usd: 1.5, tokens: 1000}
tasks:
  diff: {uses: diff, with: {include: "*.py", shard_size: "{{ inputs.n }}"}}
  review:
    for_each: tasks.diff.output.shards
    panel: [dev, linter]
    min_success: 1
    prompt: |
      You are {{ teammate }}.
      {% for file in item.files %}- {{ file }}
      {% endfor %}
    output:
      type: object
      properties: {ok: {$ref: "#/$defs/flag"}, notes: {type: array, items: {enum: [a, 1]}}}
      required: [ok]
      $defs: {flag: {type: boolean}}
  fix:
    when: not tasks.review.output[0].dev.ok and tasks.review.output[0].dev.notes[0] == 'a'
    worktree: true
    repeat: {until: tasks.test.exit_code == 0, max: 3}
    tasks:
      edit: {teammate: dev, plan_approval: human, prompt: "{{ previous.test | default('Go') }}"}
      test: {run: pytest, needs: edit, ok_codes: [0, 1], stdin: "{{ round }}", cwd: src}
  child: {recipe: child.yaml, with: {n: 1}, cache: {files: ["*.py"]}, for_each: [{a: 1}]}
  gate: {ask: "Apply it?", needs: [fix], optional: true, priority: 1}
  land: {uses: apply, needs: gate, with: {patch: "{{ tasks.fix.patch }}"}}
  note: {run: [echo, "{{ tasks.land.status }}"], always: true, output: findings}
  verdict: {uses: check, with: {that: tasks.gate.output.approved, message: Refused}}
output: {child: "{{ tasks.child.output }}", list: ["{{ run.id }}"]}
