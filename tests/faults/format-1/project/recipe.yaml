name: stored
inputs:
  topic: {default: nothing}
backends:
  script: {type: command, command: [bash, teammate.sh]}
teammates:
  ann: {backend: script, prompt: You look for bugs.}
  bob: {backend: script, prompt: You look for more.}
tasks:
  diff: {uses: diff, with: {base: main}}
  review:
    panel: [ann, bob]
    prompt: "Review this for {{ inputs.topic }}: {{ tasks.diff.output.files[0].path }}"
    output: findings
  merged:
    uses: merge-findings
    with: {findings: "{{ tasks.review.output }}"}
  verdict:
    uses: report-findings
    with: {findings: "{{ tasks.merged.output }}"}
  polish:
    repeat: {until: tasks.count.output == 2, max: 3}
    tasks:
      count:
        env: {ROUND: "{{ round }}"}
        run: echo count >> ../ledger; echo "$ROUND"
        output: json
  edit:
    worktree: true
    run: echo "Señal" > NOTES.md
  gate:
    needs: [verdict, polish, edit]
    ask: Ship it?
  land:
    needs: gate
    uses: apply
    with: {patch: "{{ tasks.edit.patch }}"}
