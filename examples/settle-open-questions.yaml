name: settle-open-questions
description: Sketch a design, put its open questions to you one by one, and redo it with your answers.

inputs:
  topic: {description: What is to be designed, empty: false}

teammates:
  designer:
    prompt: You design additions to this project. Where a choice is the owner's to make, you ask.

tasks:
  sketch:
    prompt: |
      Sketch a design for this: {{ inputs.topic }}

      Then give the choices that you can't make from the code, the weightiest first, with the
      likely options for each.
    output:
      type: object
      required: [design, questions]
      properties:
        design: {type: string}
        questions:
          type: array
          maxItems: 4
          items:
            type: object
            required: [text, options]
            properties:
              text: {type: string}
              options: {type: array, items: {type: string}}

  start:
    when: tasks.sketch.output.questions != []
    ask: |
      {{ tasks.sketch.output.design }}

      The designer has questions, and will guess at any that you skip. Will you go through them?
    answer: [yes, no]
    default: no

  interview:
    when: tasks.start.output | default("no") == "yes"
    repeat: {until: tasks.keep.output == "yes", max: 10}
    tasks:
      question:
        for_each: tasks.sketch.output.questions
        ordered: true
        tasks:
          pick:
            ask: "{{ item.text }}"
            answer: item.options + ["other", "skip"]
            default: skip
          own_words:
            when: tasks.pick.output == "other"
            ask: "{{ item.text }}"
            answer: text
      keep:
        ask: |
          {% for given in tasks.question.output -%}
          {{ tasks.sketch.output.questions[loop.index0].text }} {{ given.own_words | default(given.pick) }}
          {% endfor %}
          Keep these answers? With a no, you are asked them all again.
        answer: [yes, no]
        default: yes

  redo:
    when: >-
      tasks.interview.output.question | default([]) | rejectattr("pick", "==", "skip") | list != []
    prompt: |
      The owner has answered. Write the design out again so that it follows these answers, and
      mark what you had to guess.

      {% for given in tasks.interview.output.question -%}
      {{ tasks.sketch.output.questions[loop.index0].text }} {{ given.own_words | default(given.pick) }}
      {% endfor %}

output:
  design: "{{ tasks.redo.output | default(tasks.sketch.output.design) }}"
  answers: "{{ tasks.interview.output.question | default([]) }}"
