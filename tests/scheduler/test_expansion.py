from teamflow.scheduler.instructions import CloseConversation, RemoveWorktree

TRIO = "teammates: {ann: {}, bob: {}, cy: {}}\n"

LOOP = """
    tasks:
      fix:
        worktree: true
        repeat: {until: "tasks.test.status == 'completed'", max: 2}
        tasks:
          write: {prompt: "{{ round }}: {{ previous.write | default('first') }}"}
          test: {run: x, needs: write, optional: true}
          judge: {uses: check, needs: write, with: {that: round == 2}}
"""


def test_for_each_gives_a_list_in_item_order(begin):
    run = begin("tasks: {each: {for_each: [a, b], run: [echo, '{{ item }}']}}")
    assert run.running["each[1]"].work.command == ("echo", "b")
    run.succeed("each[1]", "second")
    run.succeed("each[0]", "first")
    assert run.finish().output == ["first", "second"]


def test_for_each_over_nothing_completes_and_over_text_says_why_not(begin):
    recipe = "tasks: {a: {run: x, output: json}, each: {for_each: tasks.a.output, run: x}}"
    run = begin(recipe)
    run.succeed("a", [])
    assert run.finish().output == []
    run = begin(recipe)
    run.succeed("a", "one two")
    assert "`for_each` must give a list, but gave the text 'one two'" in run["each"].error


def test_for_each_past_the_task_limit_is_refused_before_it_expands(begin):
    run = begin("tasks: {a: {run: x, output: json}, each: {for_each: tasks.a.output, run: x}}")
    run.succeed("a", [0] * 100_001)
    assert run["each"].error == "The run would pass the limit of 100,000 tasks."
    assert len(run.statuses) == 2


def test_when_may_choose_among_items(begin):
    run = begin("tasks: {each: {for_each: [1, 2, 3], when: item != 2, run: x}}")
    assert run.finish().output == ["done", "done"]
    assert run.statuses["each[1]"] == "skipped"


def test_min_success_keeps_those_that_completed_and_names_the_gap(begin):
    recipe = TRIO + "tasks: {review: {panel: [ann, bob, cy], prompt: x, min_success: 2}}"
    run = begin(recipe)
    run.fail("review[bob]")
    outcome = run.finish()
    assert (outcome.status, outcome.output) == ("passed", {"ann": "done", "cy": "done"})
    assert outcome.gaps == ["review[bob] failed: boom"]
    assert run.resumed().begin().started == ["review[bob]"]

    run = begin(recipe)
    run.fail("review[bob]")
    run.fail("review[cy]")
    assert run.finish().status == "incomplete"
    assert run["review"].error == "review[bob] (and 1 more): boom"


def test_with_a_panel_min_success_is_for_each_item_and_every_item_must_complete(begin):
    run = begin(
        TRIO + "tasks: {r: {for_each: [1, 2], panel: [ann, bob], prompt: x, min_success: 1}}"
    )
    for task in ("r[0][ann]", "r[1][ann]", "r[1][bob]"):
        run.fail(task)
    assert run.finish().status == "incomplete"
    assert [run.statuses[task] for task in ("r[0]", "r[1]", "r")] == [
        "completed",
        "failed",
        "failed",
    ]


def test_a_panel_too_small_for_its_min_success_fails_before_it_starts(begin):
    run = begin(TRIO + "tasks: {r: {panel: \"{{ ['ann'] }}\", prompt: x, min_success: 2}}")
    assert (run["r"].error, run.started) == ("`min_success` is 2, but `panel` has only 1.", [])


def test_an_item_lost_to_an_optional_failure_does_not_count_as_a_success(begin):
    run = begin(
        "tasks: {r: {for_each: [1, 2], min_success: 2, tasks: {a: {run: x, optional: true}}}}"
    )
    run.fail("r[0].a")
    assert run.finish().reasons == ["r failed: `min_success` is 2, and 1 completed."]


def test_a_failure_deep_inside_is_named_once(begin):
    run = begin("tasks: {a: {for_each: [1], tasks: {b: {tasks: {c: {run: x}}}}}}")
    run.fail("a[0].b.c")
    assert run["a"].error == "a[0].b.c: boom"


def test_a_loop_keeps_its_conversation_and_worktree_and_only_its_last_round_counts(begin):
    run = begin(LOOP)
    first = run.running["fix#1.write"]
    run.succeed("fix#1.write", "draft", patch="one", base="abc")
    run.succeed("fix#1.judge", False, verdict="no")
    run.fail("fix#1.test")
    second = run.running["fix#2.write"]
    assert (first.work.prompt, second.work.prompt) == ("1: first", "2: draft")
    assert first.work.conversation.key == second.work.conversation.key
    assert (second.worktree.base, second.worktree.patch) == ("abc", "one")
    assert not run.of(RemoveWorktree)
    run.succeed("fix#2.write", patch="two")
    outcome = run.finish()
    assert (outcome.status, outcome.gaps, run["fix"].patch) == ("passed", [], "two")
    assert run.of(RemoveWorktree) == [RemoveWorktree("fix")]


def test_a_loop_fails_at_its_max_and_keeps_its_patch(begin):
    run = begin("tasks: {a: {run: x, worktree: true, repeat: {until: output == 'ok', max: 2}}}")
    run.succeed("a#1", patch="one")
    run.succeed("a#2", patch="two")
    assert run["a"].error == "It wasn't done after 2 rounds. a#2 gave: done"
    assert run["a"].patch == "two"


def test_a_loop_whose_later_round_does_nothing_has_not_met_its_until(begin):
    run = begin("""
        tasks:
          fix:
            repeat: {until: tasks.test.output == 'ok', max: 3}
            tasks: {edit: {run: x, optional: true}, test: {run: x, needs: edit}}
        """)
    run.succeed("fix#1.edit")
    run.succeed("fix#1.test", "broken")
    run.fail("fix#2.edit")
    assert run.finish().status == "incomplete"
    assert run["fix"].error.endswith("still false, and round 2 was skipped: fix#2.edit: boom")


def test_an_until_that_is_not_boolean_names_the_cause(begin):
    run = begin("tasks: {a: {run: x, output: json, repeat: {until: output, max: 2}}}")
    run.succeed("a#1", "yes")
    assert "must give true or false, but gave the text 'yes'" in run["a"].error


def test_each_item_loops_by_itself_and_a_panel_loops_as_one(begin):
    run = begin(
        TRIO + "tasks: {talk: {for_each: [1, 2], panel: [ann, bob], prompt: x, "
        "repeat: {until: output.ann == output.bob, max: 3}}}"
    )
    run.succeed("talk[0]#1[ann]", "no")
    run.finish()
    assert [task for task in run.started if "#2" in task] == ["talk[0]#2[ann]", "talk[0]#2[bob]"]


def test_patches_take_the_shape_of_the_output(begin):
    run = begin(TRIO + "tasks: {a: {for_each: [1], panel: [ann, bob], prompt: x, worktree: true}}")
    assert len({job.worktree.key for job in run.running.values()}) == 2
    run.succeed("a[0][ann]", patch="A")
    run.succeed("a[0][bob]", patch="B")
    assert run["a"].patch == [{"ann": "A", "bob": "B"}]


def test_an_inner_task_waits_only_for_its_own_needs_and_inherits_its_groups_keys(begin):
    run = begin("""
        tasks:
          slow: {run: x}
          group:
            cwd: src
            env: {A: outer, B: outer}
            tasks:
              now: {run: x, cwd: lib, env: {B: inner}}
              slow: {run: [echo, "{{ tasks.slow.output }}"]}
    """)
    job = run.running["group.now"]
    assert (job.cwd, job.env) == ("src/lib", {"A": "outer", "B": "inner"})
    run.succeed("slow", "outer")
    assert run.running["group.slow"].work.command == ("echo", "outer")
    assert run.finish().output == {"now": "done", "slow": "done"}


def test_a_group_is_retried_whole(begin):
    run = begin("tasks: {g: {retries: 1, tasks: {a: {run: x}, b: {run: x, needs: a}}}}")
    run.succeed("g.a")
    run.fail("g.b")
    assert run.finish().status == "passed"
    assert run.started == ["g.a", "g.b", "g~2.a", "g~2.b"]


def test_a_groups_output_is_checked_against_its_schema(begin):
    run = begin("tasks: {g: {output: {type: object, required: [b]}, tasks: {a: {run: x}}}}")
    assert "'b' is a required property" in run.finish().reasons[0]


def test_a_child_keeps_its_teammates_takes_the_callers_backends_and_its_verdicts_count(begin, load):
    child = """
        inputs: {topic: {}}
        backends: {brain: {type: claude}}
        teammates: {ann: {backend: brain, prompt: "On {{ inputs.topic }}"}}
        tasks: {say: {prompt: x}, judge: {uses: check, with: {that: 'false'}}}
        output: "{{ tasks.say.output }}!"
    """
    load(child, "child.yaml")
    run = begin("""
        backends: {brain: {type: codex}}
        teammates: {ann: {}}
        tasks: {sub: {recipe: child.yaml, with: {topic: cats}}}
    """)
    conversation = run.running["sub.say"].work.conversation
    assert (conversation.key, conversation.teammate.role) == ("sub.ann", "On cats")
    assert conversation.backend.type == "codex"
    run.succeed("sub.judge", False, verdict="no")
    outcome = run.finish()
    assert (outcome.status, outcome.output) == ("failed", "done!")
    assert run.of(CloseConversation) == [CloseConversation("sub.ann")]
