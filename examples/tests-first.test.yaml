# The first plan doesn't hold. Under the second, the reviewer and then the owner each ask for a mend.
recipe: tests-first.yaml
inputs: {request: Round prices to cents.}
mock:
  change.plan: {reply: {next: go on, note: A plan.}}
  change.tests: {reply: {next: go on, note: Two tests fail.}, patch: the tests}
  change.code:
    - reply: {next: plan again, note: Prices are floats.}
    - {reply: {next: go on, note: They pass.}, patch: the code}
  change.judge.review:
    - reply: {next: mend, note: Halves round down.}
    - reply: {next: go on, note: It is sound.}
  change.judge.accept:
    - reply: {next: mend, note: Totals aren't rounded.}
    - reply: {next: go on, note: All prices are rounded.}
  change.judge.mend: {reply: {next: go on, note: Mended.}, patch: the mended code}
  apply: {reply: {applied: true}}
expect:
  tasks: {"change#1.judge": skipped, "change#2.judge#3.mend": skipped, apply: completed}
  that:
    - tasks.change.patch == "the mended code"
    - output == "All prices are rounded."
