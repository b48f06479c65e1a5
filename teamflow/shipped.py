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


def recipes() -> dict[str, Path]:
    """Each shipped recipe's file, by its name."""
    paths = WORKFLOWS.glob("*.yaml")
    return {path.stem: path for path in paths if "." not in path.stem}  # not `NAME.test.yaml`
