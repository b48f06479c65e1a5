"""A value that a dry run can't know, such as an agent's answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self


class Unknown(str):
    """Text that names the missing value, or that has such a name in it.

    A template may take any field of it or loop over it, and gets further names. So a prompt renders
    as far as it can, and shows where the rest would go.
    """

    __slots__ = ()

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(f"‹{name}›")

    @staticmethod
    def is_named_in(text: str) -> bool:
        """For text that has been through a function which gives a plain `str`."""
        return "‹" in text

    @property
    def name(self) -> str:
        return self.removeprefix("‹").removesuffix("›")

    def __getitem__(self, key: Any) -> str:
        if isinstance(key, slice):
            return super().__getitem__(key)
        if isinstance(key, str):
            return Unknown.named(f"{self.name}.{key}")
        return Unknown.named(f"{self.name}[{key}]")

    def __contains__(self, key: object) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        yield Unknown.named(f"{self.name}[…]")

    def __add__(self, other: Any) -> Any:
        if isinstance(other, list):
            return [*self, *other]
        return Unknown(f"{self}{other}")

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, list):
            return [*other, *self]
        return Unknown(f"{other}{self}")

    def get(self, key: str, default: object = None) -> str:
        return self[key]


def has_unknown(value: Any) -> bool:
    """Whether this is unknown, or is a list or a mapping with something unknown in it."""
    if isinstance(value, Unknown):
        return True
    if isinstance(value, Mapping):
        return any(map(has_unknown, value.values()))
    if isinstance(value, list | tuple):
        return any(map(has_unknown, value))
    return False
