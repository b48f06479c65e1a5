"""Recipes: from a YAML file to frozen, checked values.

Read `model.py` first, which is what a loaded recipe looks like, and then `read/loader.py`.

- `yaml/` turns text into data that knows its lines, and `schema/` checks data with JSON Schema.
- `merge/` lays a recipe over those that it extends, and applies the user's own settings.
- `read/` turns that data into a `Recipe`, or into the `problems.py` that it has.
- `templates/` parses and renders `{{ }}`.
- `inputs.py` and `binding.py` fill in a recipe's inputs, backends and teammates for one run.
- `structure.py` answers questions about a loaded recipe's tasks.
"""
