# The first solver is down, and two of three judges choose the second of the two that are left.
# The user prefers the other.
# Every task that would touch your files is mocked, so this passes in any folder.
recipe: best-of.yaml
inputs: {task: Make mean() return 0 for no prices., test: pytest}
mock:
  "solve[0].write": {error: The model is unavailable.}
  "solve[1].write": {reply: I catch the exception., patch: the catching patch}
  "solve[2].write": {reply: I added a guard., patch: the guarding patch}
  solve.test: {reply: The tests exited with code 0.}
  "judge[judge-1]": {reply: {winner: 1, reason: It is shorter.}}
  judge: {reply: {winner: 2, reason: It hides no other error.}}
  confirm: {answer: 1}
  apply: {reply: {applied: true}}
expect:
  status: passed
  tasks: {"solve[0].write": failed, solve: completed, apply: completed}
  that:
    - "'the catching patch' in tasks.confirm.question and 'the guarding patch' in tasks.confirm.question"
    - tasks.poll.output.decision == 2
    - output == "I catch the exception."
    - gaps | length == 1
