# Two stages are built, the first at the second try. The review of the whole finds one more fault.
recipe: build-from-plan.yaml
inputs: {plan: DESIGN.md}
mock:
  stages.work.choose:
    - reply: {state: open, stage: Storage, brief: Add the table.}
    - reply: {state: open, stage: Form, brief: Add the form.}
    - reply: {state: finished, stage: "", brief: ""}
  stages.work.build.write: {reply: It is built., patch: a stage's patch}
  stages.work.build.review:
    - reply: {objections: [It has no index.]}
    - reply: {objections: []}
  stages.work.tick: {reply: Build a stage}
  stages.work.audit.mend: {reply: It is documented., patch: the last patch}
  stages.work.audit.review:
    - reply: {objections: [The README says nothing of it.]}
    - reply: {objections: []}
  stages.save:
    - reply: {commit: first}
    - reply: {commit: second}
    - reply: {commit: third}
expect:
  tasks:
    "stages#1.work.build#2.write": completed
    "stages#2.save": completed
    "stages#3.work.build": skipped
    "stages#3.work.audit#2.mend": completed
  that:
    - tasks["stages#3.work"].patch == "the last patch"
    - tasks["stages#3.save"].output.commit == "third"
