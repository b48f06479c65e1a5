"""A worktree that starts from a ref and a patch, on workers, with a branch as its result."""


def test_a_worker_resolves_a_conflict_and_the_runner_commits_the_result(run, repo):
    repo.git("branch", "old")
    repo.write("README.md", "main\n")
    repo.commit()
    done = run(
        """
        teammates: {coder: {backend: resolve, access: write}}
        tasks:
          one: {worktree: {from: old}, run: echo one > README.md}
          two: {worktree: {from: main, patch: "{{ tasks.one.patch }}"}, prompt: Go}
          save: {uses: commit, with: {patch: "{{ tasks.two.patch }}", branch: both, message: Both}}
        """,
        resolve="sed -i '/^[<=>]/d' README.md; echo $WORKER",
    )
    assert done.json["tasks"]["two"]["output"] in {"ash", "elm"}
    assert repo.git("show", "both:README.md") == "main\none"
