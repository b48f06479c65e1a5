name: quickstart
description: Two linters check Python code side by side, and an agent can weed out their false alarms.

inputs:
  path: {default: ".", description: The file or folder to check}
  verify: {type: boolean, default: false, description: Have an agent check each finding. It needs an agent CLI}

teammates:
  sceptic:
    prompt: You check a linter's findings against the code, before a busy author sees them.

tasks:
  security:
    run: [ruff, check, --select, S, --ignore, S101, --exit-zero, --output-format, sarif, "{{ inputs.path }}"]
    output: findings

  bugs:
    run: [ruff, check, --select, "B,F", --exit-zero, --output-format, sarif, "{{ inputs.path }}"]
    output: findings

  # A task starts as soon as the tasks that it mentions have ended.
  merged:
    uses: merge-findings
    with:
      findings: ["{{ tasks.security.output }}", "{{ tasks.bugs.output }}"]

  verify:
    when: inputs.verify
    for_each: tasks.merged.output | batch(20) | list  # twenty findings to a conversation
    teammate: sceptic
    output: verdicts
    prompt: |
      Confirm each finding that can really go wrong, and reject the rest.
      {{ item }}

  verdict:
    uses: report-findings
    with:
      findings: "{{ tasks.merged.output }}"
      verdicts: "{{ tasks.verify.output | default([]) }}"
