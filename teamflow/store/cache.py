"""Outputs that later runs may reuse: a file for each, which a CI cache step can carry."""

from pathlib import Path
from typing import Any

from teamflow.store.files import StoreError, make_folder, read_json, write_json
from teamflow.store.layout import FORMAT
from teamflow.store.masking import Masker


class Cache:
    def __init__(self, path: Path, masker: Masker) -> None:
        self._path, self._masker = path, masker

    def get(self, key: str) -> dict[str, Any] | None:
        path = self._path / f"{key}.json"
        try:
            entry = read_json(path)
        except StoreError:
            return None
        if not isinstance(entry, dict) or entry.pop("format", None) != FORMAT:
            return None
        return entry

    def put(self, key: str, entry: dict[str, Any]) -> None:
        if self._masker.data(entry) == entry:
            make_folder(self._path)
            write_json(self._path / f"{key}.json", {"format": FORMAT, **entry})
