name: triage-and-fix
description: Sort an issue, fix it unattended, call in the reviewers that the change needs, and commit it.

# Afterwards, `teamflow publish github` or `gitlab` opens a pull request for the branch.
inputs:
  issue: {description: The issue's number or URL, empty: false}
  test: {type: command, description: The command that tests the project}
  setup: {type: command, default: "", description: The command that installs dependencies}
  base: {default: HEAD, description: Where the branch starts}
  small: {default: null, description: A model for the easy steps}
  large: {default: null, description: A model for writing the change}

workspace:
  setup: "{{ inputs.setup }}"

defaults:
  # The agents read a stranger's text, so they don't inherit your rights on the forge.
  env: {GITHUB_TOKEN: "", GH_TOKEN: "", GITLAB_TOKEN: "", CI_JOB_TOKEN: ""}

teammates:
  analyst:
    prompt: You work out what an issue calls for. What it claims about the code may be wrong.
  researcher:
    can: [web]  # Take this out if the project is private and strangers can write its issues.
    prompt: You find out what is already known about a problem, and say where you found it.
  developer:
    access: write
    allow: "{{ inputs.test }}"
    prompt: You make small, tested changes in the style of the code around them. Don't commit.
  reviewer: {prompt: "You review a change for wrong behaviour, and for breaches of the project's own rules."}
  failures: {prompt: You review only what a change does when something goes wrong.}
  tests: {prompt: You review only whether a change's tests would catch a relapse.}
  comments: {prompt: You review only whether a change's comments are true and needed.}
  docs: {prompt: You review only which docs a change has made wrong or incomplete.}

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
  read:
    uses: issue
    with: {issue: "{{ inputs.issue }}"}

  work:
    worktree: {from: "{{ inputs.base }}"}
    tasks:
      sort:
        teammate: analyst
        model: "{{ inputs.small }}"
        prompt: "Does this report something broken, or ask for something new?\n\n{{ tasks.read.output.text }}"
        output:
          type: object
          required: [kind, subject]
          properties:
            kind: {enum: [defect, wish]}
            subject: {type: string, description: A commit's subject for the change that would settle it}

      background:
        teammate: researcher
        prompt: |
          What should a developer know before starting on this? Look at the project's docs, and at
          those of the libraries that it involves.

          {{ tasks.read.output.text }}

      cause:
        when: tasks.sort.output.kind == "defect"
        teammate: analyst
        prompt: |
          Trace this to the lines that cause it, and say how to mend and test them.

          {{ tasks.read.output.text }}
          {{ tasks.background.output }}

      design:
        when: tasks.sort.output.kind == "wish"
        teammate: analyst
        prompt: |
          Plan the least that would grant this, file by file, with its tests.

          {{ tasks.read.output.text }}
          {{ tasks.background.output }}

      write:
        teammate: developer
        model: "{{ inputs.large }}"
        prompt: "Carry this out.\n\n{{ tasks.cause.output | default(tasks.design.output) }}"

      green: {<<: *until-green, needs: write}

      choose:
        teammate: analyst
        model: "{{ inputs.small }}"
        prompt: |
          Which specialists have something to look at in this patch? There is one for the handling of
          failures, one for tests, one for comments and one for docs. It may be none of them.

          {{ tasks.green.patch }}
        output:
          type: object
          required: [specialists]
          properties:
            specialists: {type: array, items: {enum: [failures, tests, comments, docs]}}

      review:
        teammate: reviewer
        prompt: "Review this patch, which is applied in your working directory.\n\n{{ tasks.green.patch }}"
        output: findings

      specialists:
        panel: "{{ tasks.choose.output.specialists }}"  # skipped if the list is empty
        prompt: "Review this patch within your field. It is applied in your working directory.\n\n{{ tasks.green.patch }}"
        output: findings

      answer:
        teammate: developer
        prompt: |
          Several reviewers have read the uncommitted change here, and may repeat each other. Mend
          each point that is right. Answer with those that you left, and why.

          {{ tasks.review.output }}
          {{ tasks.specialists.output | default("") }}

      trim:
        teammate: developer
        prompt: |
          This patch is applied here. Make it shorter or plainer wherever that changes no behaviour.

          {{ tasks.answer.patch }}

      still_green: {<<: *until-green, needs: trim}

      account:
        teammate: analyst
        prompt: |
          Write a short account for the issue's author: what was changed, and what deserves an issue
          of its own. The developer left these points of the review: {{ tasks.answer.output }}

          {{ tasks.still_green.patch }}

  changed:
    uses: check
    with:
      that: tasks.work.patch != ""
      message: "No file was changed. The developer said: {{ tasks.work.output.write }}"

  save:
    when: tasks.changed.output
    uses: commit
    with:
      patch: "{{ tasks.work.patch }}"
      branch: "issue-{{ tasks.read.output.number }}"
      message: "{{ tasks.work.output.sort.subject }}\n\nCloses #{{ tasks.read.output.number }}"

output: "{{ tasks.work.output.account }}"
