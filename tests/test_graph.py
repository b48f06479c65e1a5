from teamflow import graph


def test_each_knot_gives_one_cycle_in_which_each_task_needs_the_next():
    needs = {"a": ["b"], "b": ["c"], "c": ["a"], "free": ["a"], "self": ["self"]}
    assert graph.cycles(needs) == [["a", "b", "c", "a"], ["self", "self"]]
    assert graph.cycles({"a": [], "b": ["a"]}) == []


def test_the_critical_path_goes_by_weight():
    needs = {"a": [], "b": ["a"], "c": ["b"], "slow": ["a"]}
    assert graph.critical_path(needs) == ["a", "b", "c"]
    assert graph.critical_path(needs, {"a": 1, "b": 1, "c": 1, "slow": 5}) == ["a", "slow"]


def test_a_task_is_ready_once_its_last_need_has_ended():
    frontier = graph.Frontier()
    for task in "abc":
        frontier.add(task)
    assert frontier.wait("c", "ab")
    assert frontier.waits_for("c", "a") == ["c", "a"]
    assert (frontier.end("a"), frontier.end("b")) == ([], ["c"])
