"""Pushes the branches that a run made, and opens their pull requests. Read `opener.py` first."""
