# The user has a say at each of the three stages, and the tests fail once, in the second step.
recipe: guided-feature.yaml
inputs: {idea: Export the cart., test: "true"}
mock:
  explore.think: {reply: "CSV or JSON?"}
  explore.reply: [{answer: CSV.}, {answer: Ready}]
  plan.draft:
    - reply: {title: Export the cart, aim: A CSV file., steps: [Write it.]}
    - reply: {title: Export the cart, aim: A CSV file., steps: [Write it., Add a flag.]}
  plan.agree: [{reply: {approved: false, comment: It needs a flag.}}, {reply: true}]
  work.step.build: {reply: Built., patch: the steps}
  "work.step[1].green.test": [{reply: 1 failed, exit_code: 2}, {reply: 5 passed}]
  "*.green.test": {reply: 5 passed}
  "*.green.mend": {reply: Mended.}
  work.review: {reply: All steps are there.}
  work.polish.adjust: {reply: It has a header now., patch: the adjusted patch}
  work.polish.content: [{reply: {approved: false, comment: Add a header.}}, {reply: true}]
  save: {reply: {branch: guided-feature}}
expect:
  tasks:
    "explore#2.reply": completed
    "work.step[1].green#1.mend": completed
    "work.polish#2.adjust": completed
  that:
    - tasks.work.patch == "the adjusted patch"
    - output == "guided-feature"
