"""The runner: it does what the scheduler decides, and tells the scheduler what happened.

Read `runner.py` first: it is the loop between the two. `launch.py` starts or resumes a run, as one
`execution.py` of that loop. `attempt.py` takes one attempt through to the module in `work/` for its
kind of task.
"""
