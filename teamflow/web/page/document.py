"""Builds the page as one HTML file, with its styles and scripts inside and no way to load more."""

import base64
import hashlib
import json
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from teamflow.results import RunStatus
from teamflow.store.runs.reader import StoredRun
from teamflow.web.page.diff_view import DiffView
from teamflow.web.page.diffs import DiffRoom
from teamflow.web.page.run_view import RunView
from teamflow.web.page.task_view import TaskView, labelled_patches

_ASSETS = Path(__file__).parent / "assets"
_IMPORT = re.compile(r'^import [^;]* from "\./([\w.]+)";\n', re.MULTILINE)
_PLACEHOLDER = re.compile(r"\{\{ (\w+) \}\}")
_STYLES = (
    *("icons", "base", "parts", "shell", "attention", "graph", "pages", "timeline", "findings"),
    *("inboxes", "task", "diff", "narrow"),
)
_CHARACTERS_IN_A_REPORT = 30_000_000  # They are shared among its tasks.
_TEXTS_OF_A_TASK = 4  # Its prompt, the rest of its log, its output, and room for its patch.
_CODE_IN_A_REPORT = 4_000_000  # characters, shared among the tasks that have a patch
_COLOURED_IN_A_REPORT = 600_000


def render(run: StoredRun) -> str:
    """The HTML report, which is the page with the run saved inside it."""
    texts = _TEXTS_OF_A_TASK * max(len(run.tasks), 1)
    room = _CHARACTERS_IN_A_REPORT // texts
    details = {task: TaskView(run, task, room).changes() for task in run.tasks}

    patched = [task.id for task in run.tasks.values() if task.question or labelled_patches(task)]
    shares = max(len(patched), 1)
    diff_room = DiffRoom(_CODE_IN_A_REPORT // shares, _COLOURED_IN_A_REPORT // shares)
    diffs = {task: DiffView(run, task, diff_room).changes() for task in patched}
    for detail in details.values():
        detail["patches"] = [(label, "") for label, _ in detail["patches"]]  # `diffs` has them.

    saved: dict[str, Any] = {"details": list(details.items()), "diffs": list(diffs.items())}
    if run.status is RunStatus.RUNNING:
        saved["at"] = time.time()  # The page's clocks stop here.
    return build_page({"run": RunView(run).changes(), **saved})


def build_page(saved: dict[str, Any] | None = None) -> str:
    """The whole page. Without a `saved` run, it asks the dashboard's server."""
    script = "\n".join(_script_with_imports("app.js").values())
    style = "\n".join(_read_asset(f"{name}.css") for name in _STYLES)
    parts = {
        "policy": _security_policy(script, style, may_connect=not saved),
        "style": style,
        "script": script,
        "saved": to_json(saved).replace("<", "\\u003c"),  # No text in it can close its tag.
    }
    return _PLACEHOLDER.sub(lambda found: parts[found[1]], _read_asset("page.html"))


def to_json(value: Any) -> str:
    """JSON on one line and in ASCII, with null for the NaN and Infinity that browsers refuse."""
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)
    except ValueError:
        finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
        return to_json(finite)


def _security_policy(script: str, style: str, *, may_connect: bool) -> str:
    """A Content Security Policy that allows this script and this style, and nothing else."""
    server = "'self'" if may_connect else "'none'"
    rules = [
        "default-src 'none'",
        f"script-src {_hash_source(script)}",
        f"style-src {_hash_source(style)}",
        "img-src data:",
        f"connect-src {server}",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    return "; ".join(rules)


def _hash_source(text: str) -> str:
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


@cache
def _script_with_imports(name: str) -> dict[str, str]:
    """A script after all that it imports, by name and with the `import` lines taken out.

    Once they are joined they share one scope, so no two scripts may declare the same name.
    """
    source = _read_asset(name)
    scripts: dict[str, str] = {}
    for imported in _IMPORT.findall(source):
        scripts |= _script_with_imports(imported)
    scripts[name] = _IMPORT.sub("", source)
    return scripts


def _read_asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
