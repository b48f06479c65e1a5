"""`teamflow open`: a person takes over one task's conversation in a run that has stopped.

Read `takeover.py` first. `replay.py` works out what the task's job was.
"""
