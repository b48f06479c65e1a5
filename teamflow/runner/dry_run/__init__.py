"""`--dry-run`: the real scheduler, with no command run and no model called.

Read `driver.py` first. It answers each job with an `Unknown`, unless the job only reads or is in
the cache. `tolerant.py` lets the recipe's templates go on with those, and `doubts.py` keeps track
of what then may not happen in the real run. `forecast.py` has the result.
"""
