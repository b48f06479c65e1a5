"""Runs on disk: the only code that knows their paths, locks and atomic writes."""
