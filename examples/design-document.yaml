name: design-document
description: Write a design with its plan of work, and revise it until two reviewers score it well.

inputs:
  goal: {description: What the design is to achieve, empty: false}
  file: {default: DESIGN.md, description: Where in your checkout to write it}
  bar: {type: integer, default: 90, description: "The score, out of 100, that each reviewer must give"}
  rounds: {type: integer, default: 5}
  budget: {type: number, default: null, description: The most US dollars to spend}

limits:
  cost_usd: "{{ inputs.budget }}"

teammates:
  author:
    access: write
    can: [web]
    prompt: You write design documents that a developer can build from without asking you anything.
  engineer:
    backend: [codex, claude, gemini]
    can: [web]
    prompt: You test a design against the code. Its wording is another reviewer's business.
  editor:
    backend: [gemini, claude, codex]
    prompt: You read a design as a newcomer would. Whether it is correct is another reviewer's business.

x-score: &score
  type: object
  required: [faults, score]
  properties:
    faults: {type: array, items: {type: string}, description: What keeps the score down}
    score: {type: integer, minimum: 0, maximum: 100}

tasks:
  draft:
    repeat:
      until: tasks.clarity.output.score | default(0) >= inputs.bar
      max: "{{ inputs.rounds }}"
      fresh: true  # so each draft is judged as it stands, and not by how far it has come
      at_max: accept  # a flawed design is still worth reading, and the run reports the gap
      reason: '{{ (output.clarity | default(output.soundness)).faults | join(" ") }}'
    tasks:
      write:
        teammate: author
        prompt: |
          {% if round == 1 %}
          Study the code, and write {{ inputs.file }}: a design for this goal.

          {{ inputs.goal }}

          Say what is wrong today, what is in and out of scope, how the parts will fit together, and
          what could go wrong. End with numbered stages of work, each small enough for one commit,
          with its files, its tests and a box to tick. Change no other file.
          {% else %}
          {{ inputs.file }} is a design for this goal: {{ inputs.goal }}

          Mend these faults in it, and leave the rest alone.

          {% for fault in (previous.clarity | default(previous.soundness)).faults -%}
          - {{ fault }}
          {% endfor %}
          {% endif %}
          Answer with a few lines on what you wrote or changed.
      soundness:
        teammate: engineer
        prompt: |
          Score {{ inputs.file }} as a way to reach this goal: {{ inputs.goal }}

          Look up each thing that it says about the code. Would its stages work in that order?
          Its author says: {{ tasks.write.output }}
        output: *score
      clarity:
        when: tasks.soundness.output.score >= inputs.bar
        teammate: editor
        prompt: Score {{ inputs.file }}. Could you start on its first stage now, and know when you were done?
        output: *score

output:
  file: "{{ inputs.file }}"
  soundness: "{{ tasks.draft.output.soundness.score }}"
  clarity: "{{ tasks.draft.output.clarity.score | default(none) }}"
