"""What runs where, and on which files."""

import json

WORKERS = {"ash", "elm"}
WHERE = 'echo "${WORKER:-here}"'


def outputs(done):
    return {name: task["output"] for name, task in done.json["tasks"].items()}


def patch_of(repo, task):
    (results,) = sorted(repo.path.glob(".teamflow/runs/*/results.jsonl"))[-1:]
    records = [json.loads(line) for line in results.read_text().splitlines()]
    return [record for record in records if record["id"] == task][-1]["patch"]


def test_readers_and_worktrees_travel_and_the_rest_stays(run):
    found = outputs(
        run(
            f"""
            teammates:
              reader: {{backend: where}}
              writer: {{backend: where, access: write}}
            tasks:
              read: {{teammate: reader, prompt: Go}}
              write_apart: {{teammate: writer, prompt: Go, worktree: true}}
              shell_apart: {{run: '{WHERE}', worktree: true}}
              write: {{teammate: writer, prompt: Go}}
              shell: {{run: '{WHERE}'}}
              reader_writes: {{teammate: reader, prompt: Go, access: write, needs: read}}
              writer_reads: {{teammate: writer, prompt: Go, access: read, needs: write}}
            """,
            where=WHERE,
        )
    )
    assert {found["read"], found["write_apart"], found["shell_apart"]} <= WORKERS
    assert (found["write"], found["shell"]) == ("here", "here")
    assert (found["reader_writes"], found["writer_reads"] in WORKERS) == ("here", True)


def test_a_fan_out_spreads_and_takes_no_more_than_a_workers_threads(run, tmp_path):
    busy = f"{tmp_path}/$WORKER"
    done = run(
        """
        teammates: {reader: {backend: count}}
        tasks: {each: {for_each: range(8) | list, prompt: Go}}
        """,
        count=f'mkdir -p {busy}/$$; sleep 1; echo "$WORKER" $(ls {busy} | wc -l); rmdir {busy}/$$',
    )
    answers = [answer.split() for answer in done.json["output"]]
    assert {worker for worker, _ in answers} == WORKERS
    assert max(int(count) for _, count in answers) == 2


def test_more_conversations_than_threads_each_keep_to_a_worker(run):
    names = ", ".join(f"t{n}" for n in range(6))
    found = outputs(
        run(
            f"""
            teammates: {json.dumps({f"t{n}": {"backend": "where"} for n in range(6)})}
            tasks:
              first: {{panel: [{names}], prompt: Remember walnut}}
              second: {{panel: [{names}], prompt: Again, needs: first}}
            """,
            where='echo "$prompt" | grep -q walnut && echo "$WORKER"',
        )
    )
    assert found["first"] == found["second"]


def test_a_worker_gets_only_work_for_backends_that_it_has(run):
    done = run("""
        backends:
          rare: {type: command, command: [elm-agent]}
          any: {type: auto, among: [claude, rare]}
        teammates:
          reader: {backend: any}
          writer: {backend: rare, access: write}
        tasks:
          read: {for_each: range(5) | list, teammate: reader, prompt: Go}
          write: {worktree: true, tasks: {inner: {teammate: writer, prompt: Go}}}
        """)
    assert done.json["output"] == {"read": ["elm"] * 5, "write": {"inner": "elm"}}


def test_one_that_stays_needs_its_backend_here(run):
    recipe = """
        backends: {rare: {type: command, command: [elm-agent]}}
        teammates: {writer: {backend: rare, access: write}}
        tasks: {write: {prompt: Go}}
        """
    assert "'elm-agent' was not found" in run(recipe, code=2).err


def test_a_reader_sees_the_work_tree_as_it_is_when_each_turn_starts(run, repo):
    repo.write(".gitignore", "*.env\n")
    repo.write("señal ñ/notes.txt", "untracked\n")
    repo.write("señal ñ/private.env", "ignored\n")
    found = outputs(
        run(
            """
            teammates: {reader: {backend: look}}
            tasks:
              first: {prompt: Go}
              edit: {run: echo edited > notes.txt, needs: first}
              second: {prompt: Go, needs: edit}
              commit: {run: echo committed > notes.txt; git add -A; git commit -qm x, needs: second}
              third: {prompt: Go, needs: commit}
            """,
            look="cat *",
            cwd=repo / "señal ñ",
        )
    )
    assert [found[turn] for turn in ("first", "second", "third")] == [
        "untracked",
        "edited",
        "committed",
    ]


def test_an_edit_that_keeps_a_files_size_and_time_is_noticed(run, repo):
    repo.write("notes.txt", "one")
    done = run(
        """
        teammates: {reader: {backend: look}}
        tasks:
          age: {run: touch -r README.md notes.txt; sleep 2.1}
          first: {prompt: Go, needs: age}
          edit: {run: printf two > notes.txt; touch -r README.md notes.txt; sleep 2.1, needs: first}
          second: {prompt: Go, needs: edit}
        """,
        look="cat notes.txt",
    )
    assert (outputs(done)["first"], outputs(done)["second"]) == ("one", "two")


def test_a_snapshot_travels_once_to_each_worker(run, repo):
    repo.write("new.txt", "uncommitted\n")
    done = run(
        """
        teammates: {reader: {backend: packs}}
        tasks:
          each: {for_each: range(6) | list, prompt: Go}
          apart: {for_each: range(4) | list, prompt: Go, worktree: true, needs: each}
        """,
        packs='for index in "$(cat "$(git rev-parse --git-dir)"/objects/info/alternates)"/*/*.idx; '
        'do git show-index < "$index"; done | grep -c "$(git hash-object README.md)"',
    )
    assert (outputs(done)["each"], outputs(done)["apart"]) == (["1"] * 6, ["1"] * 4)


EDITS = r"""
teammates: {writer: {backend: edit, access: write}}
tasks:
  change:
    worktree: true
    tasks:
      build: {run: 'mkdir build; echo built > build/out; printf "\\0\\377" > data.bin'}
      agent: {prompt: Go, needs: build}
      left: {run: sleep 0.3; echo left > left.txt, needs: agent}
      right: {run: git mv README.md READ.md; echo 1 > build/in; git add -f build/in, needs: agent}
      look: {uses: diff, with: {base: HEAD}, needs: [left, right]}
      last: {run: cat build/out; chmod +x left.txt, needs: look}
  land: {uses: apply, with: {patch: "{{ tasks.change.patch }}"}}
"""


def test_a_worktrees_patch_is_the_one_that_it_gives_locally(run, recipe, repo, teamflow):
    repo.write(".gitignore", "build/\n")
    repo.commit()
    repo.write("dirty.txt", "uncommitted\n")
    edit = "echo more >> dirty.txt; echo done"
    assert teamflow("run", recipe(EDITS, edit=edit), "--only", "change").code == 0
    local = patch_of(repo, "change")

    found = outputs(run(EDITS, edit=edit))
    assert patch_of(repo, "change") == local
    assert found["change.last"] == "built"
    assert "+left" in found["change.look"]["patch"]
    assert (repo / "data.bin").read_bytes() == b"\0\xff"
    assert repo.read("dirty.txt") == "uncommitted\nmore\n"


def test_a_retry_starts_clean_and_a_timeout_keeps_the_work_so_far(run, repo, tmp_path):
    done = run(
        f"""
        tasks:
          flaky:
            worktree: true
            retries: 1
            run: echo once >> log.txt; mkdir {tmp_path}/tried && exit 1; cat log.txt
          slow: {{worktree: true, timeout: 5s, run: echo half > done.txt; sleep 300}}
        """,
        code=3,
    )
    assert outputs(done)["flaky"] == "once"
    assert "timed out" in done.json["tasks"]["slow"]["error"]
    assert "+half" in patch_of(repo, "slow")


def test_a_workers_paths_come_out_as_they_do_here(run, repo):
    finding = {"path": "%s/README.md", "line": 1, "severity": "low", "title": "T", "body": "B"}
    report = f"""printf '{json.dumps({"findings": [finding]})}' "$PWD" """
    found = outputs(
        run(
            f"""
            teammates: {{finder: {{backend: report}}, talker: {{backend: talk}}}}
            tasks:
              said: {{teammate: talker, prompt: Go}}
              agent: {{teammate: finder, prompt: Go, output: findings}}
              shell: {{run: {json.dumps(report)}, worktree: true, output: findings}}
            """,
            report=report,
            talk='echo "See $PWD/README.md"',
        )
    )
    assert found["said"] == f"See {repo.path}/README.md"
    assert [found[task][0]["path"] for task in ("agent", "shell")] == ["README.md"] * 2


def test_an_agent_that_is_a_script_in_the_project_travels_with_it(run, repo):
    repo.write("tools/agent.sh", f"#!/bin/sh\n{WHERE}\n").chmod(0o755)
    done = run("""
        backends: {own: {type: command, command: [./tools/agent.sh]}}
        teammates: {reader: {backend: own}}
        tasks: {read: {prompt: Go}}
        """)
    assert done.json["output"] in WORKERS


def test_output_streams_back_while_a_command_runs(run, repo):
    logs = repo / ".teamflow/runs"
    script = f"echo ping$((1+1)) >&2; until grep -rq ping2 {logs}; do sleep 0.1; done; cat; exit 7"
    done = run(f"tasks: {{t: {{worktree: true, timeout: 30s, stdin: ñ, run: '{script}'}}}}", code=3)
    assert done.json["tasks"]["t"]["error"] == "It exited with code 7. ping2"
    assert outputs(done)["t"] == "ñ"
