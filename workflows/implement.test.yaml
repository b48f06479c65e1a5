# The first attempt fails the tests, the second is refused in review, the third by the user, and the
# fourth is applied. Every task that would touch your files is mocked, so this passes in any folder.
recipe: implement.yaml
inputs: {task: Make mean() return 0 for no prices., test: pytest}
mock:
  build.build.write:
    - {reply: I added a guard., patch: the first patch}
    - {reply: I mended the guard., patch: the second patch}
    - {reply: The guard has a test now., patch: the third patch}
    - {reply: The test is renamed., patch: the fourth patch}
  build.build.test:
    - {reply: 1 failed, exit_code: 1}
    - {reply: 3 passed}
  build.build.review:
    - reply: {approved: false, problems: [No test covers the empty list.]}
    - reply: {approved: true, problems: []}
  build.confirm:
    - reply: {approved: false, comment: Rename the test.}
    - reply: true
  apply: {reply: {applied: true}}
expect:
  status: passed
  tasks: {"build#1.build#3.review": completed, "build#2.build#1.write": completed, apply: completed}
  that:
    - tasks.build.patch == "the fourth patch"
    - "'the fourth patch' in tasks['build.confirm'].question"
    - output == "The test is renamed."
