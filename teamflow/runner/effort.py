from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teamflow.scheduler.jobs import Job, Product
from teamflow.store.logs import AttemptLog

if TYPE_CHECKING:
    from teamflow.runner.mocks import Script
    from teamflow.runner.run import Run


@dataclass(slots=True)
class Effort:
    """An attempt under way. A task kind fills in `product`, and raises `TeamflowError` to fail."""

    run: Run
    job: Job
    product: Product
    log: AttemptLog
    cwd: Path
    mock: Script | None = None
