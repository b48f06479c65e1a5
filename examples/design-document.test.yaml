# The first draft is unsound, and the second is still unclear when the rounds run out.
recipe: design-document.yaml
inputs: {goal: Sign in with a passkey., rounds: 2}
mock:
  draft.write: {reply: It is written.}
  draft.soundness:
    - reply: {score: 60, faults: [There is no sessions table.]}
    - reply: {score: 95, faults: []}
  draft.clarity: {reply: {score: 80, faults: [Stage 2 names no files.]}}
expect:
  status: passed
  tasks: {"draft#1.clarity": skipped, "draft#2.clarity": completed}
  that:
    - output.soundness == 95 and output.clarity == 80
    - gaps == ["draft was accepted unfinished after 2 rounds. Stage 2 names no files."]
