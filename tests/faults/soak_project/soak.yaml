# Every piece of work first writes its task's id in $LEDGER, so the soak can count how often it ran.
backends:
  tools: {type: acp, command: [python, -I, -S, lead.py]}
  script: {type: command, command: [bash, teammate.sh], memory: 0}
teammates:
  lead: {backend: tools, can: [message, delegate]}
  coder: {backend: script, access: write}
  scribe: {backend: script}
limits: {parallel: 4, wakeups: 1000}
tasks:
  items:
    run: |
      echo items >> "$LEDGER"
      setsid sleep 600 > /dev/null 2>&1 &
      echo '[0, 1, 2, 3]'
    output: json
  fan:
    for_each: tasks.items.output
    env: {ITEM: "{{ item }}"}
    run: echo "fan[$ITEM]" >> "$LEDGER"; sleep 0.1; echo "$ITEM"
    output: json
  parts:
    for_each: [0, 1]
    worktree: true
    teammate: coder
    prompt: "<do parts[{{ item }}] part-{{ item }}.txt>"
  fix:
    needs: fan
    worktree: true
    repeat: {until: "tasks.test.output == 3", max: 3}
    tasks:
      # It appends, so a round that is lost or done twice shows in the patch.
      edit: {teammate: coder, prompt: "<do fix#{{ round }}.edit notes.txt>"}
      test:
        needs: edit
        env: {ROUND: "{{ round }}"}
        run: echo "fix#$ROUND.test" >> "$LEDGER"; sleep 0.05; grep -c edit notes.txt
        output: json
  plan: {teammate: lead, prompt: Hand the work out.}
  land-parts:
    for_each: tasks.parts.patch
    uses: apply
    with: {patch: "{{ item }}"}
  land-fix:
    needs: [land-parts, plan]
    uses: apply
    with: {patch: "{{ tasks.fix.patch }}"}
  last:
    needs: land-fix
    run: echo last >> "$LEDGER"
output: {fan: "{{ tasks.fan.output }}", plan: "{{ tasks.plan.output }}"}
