name: guided-feature
description: Talk a feature through, agree on a plan, build it step by step, and commit it once you are content.

# Afterwards, `teamflow publish github` or `gitlab` opens a pull request for the branch.
inputs:
  idea: {description: "What you have in mind. `-i idea=@FILE` reads it", empty: false}
  test: {type: command, description: The command that tests the project}
  setup: {type: command, default: "", description: The command that installs dependencies}
  branch: {default: guided-feature}
  large: {default: null, description: A model for building the steps}

workspace:
  setup: "{{ inputs.setup }}"

teammates:
  partner:
    prompt: You help the user to decide what to build. Read the code before you ask them anything.
  developer:
    access: write
    allow: "{{ inputs.test }}"
    prompt: You make small, tested changes in the style of the code around them. Don't commit.
  reviewer:
    prompt: You check finished work against its plan.

# Runs the tests, and has the developer mend them, until they pass.
x-until-green: &until-green
  repeat: {until: tasks.test.exit_code == 0, max: 4}
  tasks:
    test: {run: [bash, -c, "{{ inputs.test }}"], ok_codes: any}
    mend:
      when: tasks.test.exit_code != 0
      teammate: developer
      prompt: |
        The tests fail. Mend the cause, and weaken no test.
        {{ tasks.test.output.splitlines()[-100:] | join("\n") }}
        {{ tasks.test.stderr }}

tasks:
  explore:
    repeat: {until: output.reply | trim | lower == "ready", max: 15}
    tasks:
      think:
        teammate: partner
        prompt: |
          {% if round == 1 %}
          The user has this idea: {{ inputs.idea }}

          Tell them what the project already has for it and how you would go about it. End with the
          few decisions that are theirs to take.
          {% else %}
          {{ previous.reply }}
          {% endif %}
      reply:
        ask: |
          {{ tasks.think.output }}

          What do you say? "ready" moves on to the plan.
        answer: text

  plan:
    needs: explore
    repeat:
      # A no with a comment brings a new draft. A bare no ends the run.
      until: output.agree.approved or output.agree.comment == ""
      max: 10
    tasks:
      draft:
        teammate: partner
        prompt: |
          {% if round == 1 %}
          Turn what you have agreed into a plan. Each step goes to a developer who has heard none of
          this, so name its files and its test, and let it leave the tests passing.
          {% else %}
          The user wants the plan changed: {{ previous.agree.comment }}
          {% endif %}
        output:
          type: object
          required: [title, aim, steps]
          properties:
            title: {type: string, description: Fit to be a commit's subject}
            aim: {type: string}
            steps: {type: array, minItems: 1, items: {type: string}}
      agree:
        ask: |
          {{ tasks.draft.output.aim }}

          {% for step in tasks.draft.output.steps -%}
          {{ loop.index }}. {{ step }}
          {% endfor %}
          Build this?

  work:
    needs: plan
    worktree: {from: HEAD}
    tasks:
      step:
        for_each: tasks.plan.output.draft.steps
        ordered: true
        tasks:
          build:
            teammate: developer
            model: "{{ inputs.large }}"
            prompt: |
              The aim is this, and its earlier steps are in the files: {{ tasks.plan.output.draft.aim }}

              Do this step and no more: {{ item }}
          green: {<<: *until-green, needs: build}

      review:
        needs: step
        teammate: reviewer
        access: write
        prompt: |
          Check the project against each step of this plan. Mend any slip that takes a line or two,
          and report the rest.

          {{ tasks.plan.output.draft.steps }}

      polish:
        needs: review
        repeat: {until: output.content.approved or output.content.comment == "", max: 10}
        tasks:
          adjust:
            when: round > 1
            teammate: developer
            prompt: "The user has tried the work, and says: {{ previous.content.comment }}"
          # Its other need lets it run in the first round, where `adjust` is skipped.
          green: {<<: *until-green, needs: [adjust, review]}
          content:
            ask: |
              {{ tasks.green.patch }}
              {{ tasks.adjust.output | default(tasks.review.output) }}

              The tests pass. `teamflow checkout work` gives you the files to try. Commit them?

  save:
    uses: commit
    with:
      patch: "{{ tasks.work.patch }}"
      branch: "{{ inputs.branch }}"
      message: "{{ tasks.plan.output.draft.title }}\n\n{{ tasks.plan.output.draft.aim }}"

output: "{{ tasks.save.output.branch | default(none) }}"
