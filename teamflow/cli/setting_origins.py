"""Where each backend, limit and `notify` came from, as `teamflow doctor` shows it."""

from collections.abc import Iterator
from typing import NamedTuple

from teamflow.recipe.merge.configuration import KEYS, SECTIONS
from teamflow.recipe.merge.overlay import entries_of
from teamflow.recipe.yaml.documents import Document


class SettingOrigin(NamedTuple):
    setting: str  # such as `limits.parallel`
    value: str  # only of a limit, since a backend or a command may hold a secret
    place: str  # file:line


def origins_in(document: Document) -> Iterator[SettingOrigin]:
    for section, entry in entries_of(document.root).items():
        if section not in KEYS:
            continue
        entries = {section: entry}
        if section in SECTIONS:
            entries = {f"{section}.{name}": each for name, each in entries_of(entry[1]).items()}
        for setting, (key, node) in entries.items():
            value = node.value if section == "limits" else ""
            yield SettingOrigin(setting, value, f"{document.file_of_node(key).path}:{key.line}")
