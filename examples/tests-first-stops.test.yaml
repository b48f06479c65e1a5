# The developer can't go on, so the run fails with its reason and nothing is applied.
recipe: tests-first.yaml
inputs: {request: Send invoices by post.}
mock:
  change.plan: {reply: {next: go on, note: A plan.}}
  change.tests: {reply: {next: go on, note: One test fails.}, patch: the tests}
  change.code: {reply: {next: stop, note: The printer has no API.}}
  apply: {reply: {applied: true}}
expect:
  status: failed
  tasks: {apply: skipped}
  that:
    - 'reasons == ["change: It gave up in round 1. The printer has no API."]'
