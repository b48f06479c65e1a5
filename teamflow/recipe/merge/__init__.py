"""Makes one recipe of several layers, before it is read. Every value keeps its file and line.

Read `overlay.py` first, which has the rules. The layers, from the lowest, are the user's
configuration (`configuration.py`), the recipes that it extends (`extends.py`), the recipe itself,
and `--set` (`settings.py`). `printing.py` writes the result as YAML.
"""
