"""The scheduler decides what starts, waits, is tried again or stops.

It takes events and returns instructions, which the runner carries out. It has no I/O and no
clock, so a test can replay any crash or race as a list of events.

Read `scheduler.py` first, with `events.py`, `instructions.py` and `transitions.py`. Then follow a
task through its life:

1. It joins the run's `tree` as one of the `nodes`, made by `declarations`. A loop, a panel or a
   group becomes plain tasks by `expansion`, and a plan by `plan_approval`.
2. Once its needs have ended, `inheritance` notes what it rests on, `skip_or_block` says whether it
   runs, and `resume` whether an earlier result still holds.
3. It waits in the `ready_queue` for a slot, or among the `approvals` for a person.
4. `attempts` starts it, with a job from `job_builder`, if the `budget` allows.
5. If it fails, `retries` chooses the delay before the next attempt, or a `fallback` backend.
6. Mail, and the tasks that teammates add by `delegation`, cause `wakeups`.
7. When nothing is left to do, `outcome` says whether the run passed.
"""
