"""Diffs, findings, merging and publishing."""
