"""The user's configuration, which gives every recipe the settings that it lacks."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from teamflow.recipe.merge.overlay import entries_of, is_null
from teamflow.recipe.model import Catalog
from teamflow.recipe.read.loader import load
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.parser import Entries

# Each means what it does in a recipe.
SECTIONS = ("backends", "limits")
KEYS = (*SECTIONS, "notify")
_SCHEMA = {
    "type": "object",
    "properties": {key: {} for key in KEYS},
    "patternProperties": {"^x-": {}},
    "additionalProperties": False,
}


class Configuration:
    """The checked content of `config.yaml`."""

    def __init__(self, path: Path, catalog: Catalog):
        document = Document.read(path, may_be_empty=True)
        document.validate((), _SCHEMA, label="The configuration")
        document.raise_problems()
        entries = entries_of(document.lent_root())
        self._entries = {key: entries[key] for key in KEYS if key in entries}
        self.document = document
        # It is read by itself too, so that a slip is found whichever recipe is run.
        self.as_recipe = load(path, catalog) if self._entries else None

    def lay_under(self, document: Document) -> None:
        """Add what the recipe doesn't say. A backend that it declares takes nothing from here."""
        if not isinstance(document.root.value, dict):
            return
        entries: Entries = dict(document.root.value)
        for name, (key, ours) in self._entries.items():
            if name not in entries:
                entries[name] = (key, ours)
                continue
            their_key, theirs = entries[name]
            if name in SECTIONS and (is_null(theirs) or isinstance(theirs.value, dict)):
                both = entries_of(ours) | entries_of(theirs)
                entries[name] = (their_key, replace(theirs, value=both))
        document.root = replace(document.root, value=entries)
