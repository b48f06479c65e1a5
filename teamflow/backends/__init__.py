"""Agent protocols. What this package exports is what a plug-in needs: see docs/backends.md."""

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
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage
from teamflow.teammates import BackendConfig, Capabilities, McpServer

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
