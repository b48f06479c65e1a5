# A defect is traced and mended. The tests fail once, and the change needs no specialist.
recipe: triage-and-fix.yaml
inputs: {issue: 12, test: "true"}
mock:
  read: {reply: {number: 12, text: An empty cart crashes.}}
  work.sort: {reply: {kind: defect, subject: Price an empty cart}}
  work.write: {reply: I added a guard., patch: the first patch}
  work.green.test: [{reply: 1 failed, exit_code: 1}, {reply: 3 passed}]
  work.choose: {reply: {specialists: []}}
  work.review: {reply: {findings: []}}
  work.trim: {reply: It is one line now., patch: the trimmed patch}
  work.still_green.test: {reply: 3 passed}
  work.account: {reply: An empty cart now costs 0.}
  save: {reply: {committed: true, branch: issue-12}}
  "work.*": {reply: Done.}
expect:
  tasks:
    work.cause: completed
    work.design: skipped
    "work.green#1.mend": completed
    work.specialists: skipped
    save: completed
  that:
    - tasks.work.patch == "the trimmed patch"
    - output == "An empty cart now costs 0."
