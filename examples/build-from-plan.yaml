name: build-from-plan
description: Build a plan stage by stage, with a review and a commit for each, and then review the whole.

inputs:
  plan: {description: The plan's path in the repository. It must be committed, empty: false}
  stage: {default: "", description: The one stage to build. The default is all that are open}
  branch: {default: planned-work}
  test: {type: command, default: "", description: A command that the developer may run}
  setup: {type: command, default: "", description: The command that installs dependencies}
  small: {default: null, description: A model for the easy steps}
  large: {default: null, description: A model for the hard steps}

workspace:
  setup: "{{ inputs.setup }}"

teammates:
  clerk:
    model: "{{ inputs.small }}"
    prompt: You keep track of a plan. You never touch code.
  developer:
    access: write
    allow: "{{ inputs.test }}"
    model: "{{ inputs.large }}"
    prompt: You build exactly what you are given, with tests, in the style of the code around it. Don't commit.
  reviewer:
    model: "{{ inputs.small }}"
    prompt: You review code. Object only to a fault that you can point at.

x-objections: &objections
  type: object
  required: [objections]
  properties:
    objections: {type: array, items: {type: string}, description: Empty if all is well}

tasks:
  stages:
    repeat:
      until: output.work.choose.state == "finished"
      give_up_when: output.work.choose.state == "held up" or tasks.work.patch == ""
      reason: "{{ output.work.choose.stage }}: {{ output.work.choose.brief }}"
      max: 50
      fresh: true  # the plan's ticks are all the memory that the next stage needs
    tasks:
      work:
        # Each stage starts at the commit of the one before, so the commits stack up on the branch.
        worktree: {from: "{{ previous.save.commit | default('HEAD') }}"}
        tasks:
          choose:
            teammate: clerk
            prompt: |
              Read {{ inputs.plan }}.
              {% if inputs.stage %}Only "{{ inputs.stage }}" is wanted, so pass over its other stages.{% endif %}
              Which is the first stage that isn't ticked off? If there is none, the state is
              "finished". If that stage rests on something that isn't done, it is "held up".
            output:
              type: object
              required: [state, stage, brief]
              properties:
                state: {enum: [open, finished, held up]}
                stage: {type: string, description: Its title}
                brief: {type: string, description: "All that the plan says of it, or what holds it up"}

          build:
            when: tasks.choose.output.state == "open"
            repeat: {until: "output.review.objections == []", max: 5}
            tasks:
              write:
                teammate: developer
                prompt: |
                  {% if round == 1 %}
                  Build this stage of {{ inputs.plan }}, and no other.

                  {{ tasks.choose.output.brief }}
                  {% else %}
                  Deal with the reviewer's objections: {{ previous.review.objections }}
                  {% endif %}
              review:
                teammate: reviewer
                prompt: |
                  Does this patch deliver the stage, with tests that would notice if it broke?

                  {{ tasks.choose.output.brief }}

                  {{ tasks.write.patch }}
                output: *objections

          tick:
            when: tasks.build.status == "completed"
            teammate: clerk
            access: write
            prompt: |
              Tick off "{{ tasks.choose.output.stage }}" in {{ inputs.plan }}, and change nothing else.
              Answer with only a commit message for this work: {{ tasks.build.output.write }}

          audit:
            when: tasks.choose.output.state == "finished"
            repeat: {until: "output.review.objections == []", max: 5}
            tasks:
              mend:
                when: round > 1
                teammate: developer
                model: "{{ inputs.small }}"
                prompt: "A review of all the work for {{ inputs.plan }} found: {{ previous.review.objections }}"
              review:
                # Its other need lets it run in the first round, where `mend` is skipped.
                needs: [mend, choose]
                teammate: reviewer
                model: "{{ inputs.large }}"
                prompt: |
                  Hold the code against the ticked stages of {{ inputs.plan }}. Each was reviewed
                  alone, so look at how they fit together, and at what none of them tested or documented.
                output: *objections

      save:
        when: tasks.work.patch != ""
        uses: commit
        with:
          patch: "{{ tasks.work.patch }}"
          branch: "{{ inputs.branch }}"
          message: "{{ tasks.work.output.tick | default('Mend what the last review found') }}"

output: "{{ tasks.stages.output.work.choose.state }}"
