# The user sends back the first plan and the first change. On the way the tests fail once, and the
# reviewer refuses once. The issue and the commit are mocked too, so this passes in any folder.
recipe: issue-to-pr.yaml
inputs: {issue: 12, test: pytest}
mock:
  read: {reply: {forge: GitHub, number: 12, title: mean() fails for no prices, text: The issue}}
  plan.baseline: {reply: 2 passed}
  plan.draft:
    - reply: {can_be_done: true, plan: Raise a ValueError.}
    - reply: {can_be_done: true, plan: Return 0.}
  plan.agree:
    - reply: {approved: false, comment: "Return 0, as total() does."}
    - reply: true
  change.build.write:
    - {reply: &note {title: Return 0 for no prices, description: It divided by 0., remarks: ""}, patch: first}
    - {reply: *note, patch: second}
    - {reply: *note, patch: third}
    - {reply: *note, patch: fourth}
  change.build.test:
    - {reply: 1 failed, exit_code: 1}
    - {reply: 3 passed}
  change.build.review:
    - reply: {approved: false, problems: [No test covers the empty list.]}
    - reply: {approved: true, problems: []}
  change.confirm:
    - reply: {approved: false, comment: Say so in the docstring.}
    - reply: true
  commit: {reply: {committed: true, branch: issue-12}}
expect:
  status: passed
  tasks: {"plan#2.baseline": skipped, "change#1.build#3.review": completed, commit: completed}
  that:
    - tasks.plan.output.draft.plan == "Return 0."
    - tasks.change.patch == "fourth"
    - "'teamflow publish github' in output"
