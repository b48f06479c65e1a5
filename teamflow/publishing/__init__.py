"""Publishes a stored run: its review, its branch, or a note on its commit.

Read `publisher.py` first: it decides what to post. `teamflow.forges` does the posting. `branches`
opens a pull request for a run's branch, and `notes.py` records a run in git.
"""
