"""The ways to reach a model: a folder for each protocol, and `common/` for what they share.

Read `contract.py` first, and then `command.py`, which is the smallest backend. `registry.py` finds
a backend by its `type`. In each folder, `backend.py` checks and starts the agent, `session.py`
takes the turns, and `events.py` interprets what the agent sends.

The names exported here are the public API for plug-ins: see docs/plugins.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from teamflow.errors import AgentError, Fault
from teamflow.results import Usage
from teamflow.teammates import BackendConfig, Capabilities, McpServer

if TYPE_CHECKING:
    from teamflow.backends.contract import (
        Activity,
        Backend,
        Brief,
        Emit,
        Exchange,
        Readiness,
        Session,
        Spent,
    )

__all__ = [
    "Activity",
    "AgentError",
    "Backend",
    "BackendConfig",
    "Brief",
    "Capabilities",
    "Emit",
    "Exchange",
    "Fault",
    "McpServer",
    "Readiness",
    "Session",
    "Spent",
    "Usage",
]


def __getattr__(name: str) -> Any:
    """The contract's names are loaded at first use, since a recipe with no agent needs none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.contract"), name)
