"""Reads a linter's SARIF 2.1.0 log as findings."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

from teamflow.errors import TeamflowError

_Object = dict[str, Any]
_SEVERITY = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
_LONGEST_TITLE = 120


def read(log: _Object) -> list[_Object]:
    """Paths are left as the tool gave them: absolute, or relative to where it ran."""
    if not str(log.get("version", "2")).startswith("2"):
        raise TeamflowError(f"SARIF {log['version']} isn't supported. Ask the tool for 2.1.0.")
    if log["runs"] is None:
        raise TeamflowError("The tool's SARIF has no runs, which means that it failed.")
    try:
        return [finding for run in log["runs"] for finding in _read_run(run)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise TeamflowError(f"The output is not valid SARIF ({error!r}).") from None


def _read_run(run: _Object) -> list[_Object]:
    tool = run.get("tool", {})
    driver = tool.get("driver", {})
    _refuse_failure(run, driver.get("name", "The tool"))
    listed = driver.get("rules") or []
    components = [driver, *(tool.get("extensions") or [])]
    rules = {rule.get("id"): rule for each in components for rule in each.get("rules") or []}
    findings = []
    for result in filter(_is_defect, run["results"]):
        name = result.get("ruleId") or result.get("rule", {}).get("id")
        index = result.get("ruleIndex", -1)
        rule = (name and rules.get(name)) or (listed[index] if 0 <= index < len(listed) else {})
        findings.append(
            {
                **_location(result, run),
                **_wording(result, rule),
                "category": name or rule.get("id"),
            }
        )
    return findings


def _refuse_failure(run: _Object, tool: str) -> None:
    for invocation in run.get("invocations") or []:
        if invocation.get("executionSuccessful") is False:
            notes = [
                note.get("message", {}).get("text", "")
                for kind in ("toolExecutionNotifications", "toolConfigurationNotifications")
                for note in invocation.get(kind) or []
            ]
            raise TeamflowError(f"{tool} says that it failed. {' '.join(notes[:5])}".strip())
    if run.get("results") is None:
        raise TeamflowError(f"{tool} gave no list of results, which in SARIF means that it failed.")


def _is_defect(result: _Object) -> bool:
    suppressions = [each.get("status", "accepted") for each in result.get("suppressions") or []]
    return (
        result.get("kind") not in ("pass", "notApplicable", "informational")
        and result.get("baselineState") != "absent"
        and set(suppressions) != {"accepted"}
    )


def _location(result: _Object, run: _Object) -> _Object:
    physical = (result.get("locations") or [{}])[0].get("physicalLocation") or {}
    artifact = physical.get("artifactLocation") or result.get("analysisTarget") or {}
    if "uri" not in artifact and artifact.get("index", -1) >= 0:
        artifact = run["artifacts"][artifact["index"]]["location"]
    region = physical.get("region") or {}
    line = region.get("startLine") or 1
    # A region that ends before a line's first column doesn't take that line in.
    end = (region.get("endLine") or line) - (region.get("endColumn") == 1)
    return {
        "path": _path(artifact, dict(run.get("originalUriBaseIds") or {})) or ".",
        "line": line,
        "end_line": end if end > line else None,
        "quote": region.get("snippet", {}).get("text"),
    }


def _path(artifact: _Object, bases: _Object) -> str:
    uri: str = artifact.get("uri", "")
    if uri.startswith("file:"):
        return unquote(urlsplit(uri).path)
    base = bases.pop(artifact.get("uriBaseId", ""), None)  # taken out, so that a cycle ends
    folder = _path(base, bases) if base and not uri.startswith("/") else ""
    return f"{folder.rstrip('/')}/{unquote(uri)}" if folder else unquote(uri)


def _wording(result: _Object, rule: _Object) -> _Object:
    text = _message(result["message"], rule).strip()
    title = text.partition("\n")[0].strip()
    if len(title) > _LONGEST_TITLE:
        title = f"{title[: _LONGEST_TITLE - 1]}…"
    fixes = [fix.get("description", {}).get("text") for fix in result.get("fixes") or []]
    level = result.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")
    return {
        "severity": _SEVERITY.get(level, "medium"),
        "title": title,
        "body": "\n\n".join(filter(None, [text, *fixes[:1], rule.get("helpUri")])),
    }


def _message(message: _Object, rule: _Object) -> str:
    text: str = (
        message.get("text")
        or rule.get("messageStrings", {}).get(message.get("id"), {}).get("text")
        or rule.get("shortDescription", {}).get("text")
        or rule.get("id", "The tool gave no message.")
    )
    arguments = {f"{{{n}}}": str(each) for n, each in enumerate(message.get("arguments") or [])}
    return re.sub(r"\{\d+\}", lambda match: arguments.get(match[0], match[0]), text)
