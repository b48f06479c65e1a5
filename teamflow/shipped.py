"""Where the schemas and recipes that ship with teamflow are."""

import json
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent

SCHEMAS = _ROOT / "schemas"
WORKFLOWS = _ROOT / "workflows"


@cache
def schema(name: str) -> dict[str, Any]:
    """The parsed `schemas/NAME.schema.json`. It is shared, so don't change it."""
    parsed: dict[str, Any] = json.loads((SCHEMAS / f"{name}.schema.json").read_bytes())
    return parsed
