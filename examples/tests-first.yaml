name: tests-first
description: Plan, write the tests, write the code, and review it twice. Any step may stop, or call for a new plan.

inputs:
  request: {description: "What to build, or a question about the project", empty: false}
  test: {type: command, default: "", description: A command that the developer may run}
  setup: {type: command, default: "", description: The command that installs dependencies}
  rules: {default: "", description: "House rules for every teammate. `-i rules=@FILE` reads them"}

workspace:
  setup: "{{ inputs.setup }}"

teammates:
  planner:
    prompt: "You work out what a request needs before anyone edits a file. {{ inputs.rules }}"
  developer:
    access: write
    allow: "{{ inputs.test }}"
    can: [ask]
    prompt: "You write tests and code. Ask the user when only they can know. {{ inputs.rules }}"
  reviewer:
    prompt: "You look for faults in a change. {{ inputs.rules }}"
  owner:
    prompt: "You decide whether the user has got what they asked for. {{ inputs.rules }}"

x-progress: &progress
  type: object
  required: [note, next]
  properties:
    note: {type: string, description: "What you did, or what is in your way"}
    next:
      enum: [go on, plan again, stop]
      description: Plan again if the plan is wrong. Stop if no plan would help

x-judgement: &judgement
  type: object
  required: [note, next]
  properties:
    note: {type: string, description: "What must be mended, or why all is well"}
    next:
      enum: [go on, mend, stop]
      description: Stop if no change to the code could put it right

tasks:
  change:
    worktree: true
    repeat:
      until: output.plan.next == "answer" or output.judge.accept.next | default("") == "go on"
      give_up_when: >-
        "stop" in [output.plan, output.tests | default({}), output.code | default({}),
        output.judge.review | default({}), output.judge.accept | default({}), output.judge.mend | default({})]
        | map(attribute="next", default="") | list
      reason: >-
        {{ (output.judge.mend | default(output.judge.accept) | default(output.judge.review)
        | default(output.code) | default(output.tests) | default(output.plan)).note }}
      max: 3
    tasks:
      plan:
        teammate: planner
        prompt: |
          {% if round == 1 %}
          {{ inputs.request }}

          If that is only a question, answer it. If it is too vague to build, stop, and list what
          you would need to know. Otherwise plan the change and its tests.
          {% else %}
          Your plan didn't hold. Make a new one, from the files as they are now. The developer says:
          {{ (previous.judge.mend | default(previous.code) | default(previous.tests)).note }}
          {% endif %}
        output:
          type: object
          required: [note, next]
          properties:
            note: {type: string, description: "The plan, the answer, or your questions"}
            next: {enum: [go on, answer, stop]}

      tests:
        when: tasks.plan.output.next == "go on"
        teammate: developer
        prompt: |
          Write only the tests for this plan. They should fail for now. If nothing can be tested
          until the code exists, say so and go on.

          {{ tasks.plan.output.note }}
        output: *progress

      code:
        when: tasks.tests.output.next | default("") == "go on"
        teammate: developer
        prompt: |
          Carry out this plan, so that the tests pass: {{ tasks.plan.output.note }}

          On the tests: {{ tasks.tests.output.note }}
        output: *progress

      judge:
        when: tasks.code.output.next | default("") == "go on"
        repeat:
          # Only a mend that went well calls for another look. The outer loop sorts out the rest.
          until: output.mend.next | default("") != "go on"
          max: 6
        tasks:
          review:
            needs: [plan, code]
            teammate: reviewer
            prompt: |
              Review the uncommitted change in your working directory. It is meant to do this:
              {{ tasks.plan.output.note }}

              The first version of it was this patch, so read the files for what they hold now.
              {{ tasks.code.patch }}
            output: *judgement
          accept:
            when: tasks.review.output.next == "go on"
            teammate: owner
            prompt: |
              The user asked: {{ inputs.request }}

              Does this patch give them all of that?
              {{ tasks.review.patch }}
            output: *judgement
          mend:
            when: (tasks.accept.output | default(tasks.review.output)).next == "mend"
            teammate: developer
            prompt: |
              Work out which of these points are real, mend those at their cause, and check each mend.
              {{ (tasks.accept.output | default(tasks.review.output)).note }}
            output: *progress

  apply:
    when: tasks.change.patch != "" and tasks.change.output.plan.next != "answer"
    uses: apply
    with: {patch: "{{ tasks.change.patch }}"}

output: "{{ (tasks.change.output.judge.accept | default(tasks.change.output.plan)).note }}"
