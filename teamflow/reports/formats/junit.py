"""JUnit XML, with a test case for the run, for each task and for each finding.

It shows a failure or an error exactly when the run did not pass. What a passing run tolerated, or
found below `fail_on`, is a skip with its message.
"""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from teamflow.reports.findings import body_with_proof, code_listing, location
from teamflow.reports.review import Review
from teamflow.reports.summary import Summary, summarise
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.review.findings import Finding
from teamflow.store.runs.reader import StoredRun
from teamflow.text import one_line, printable


def render(run: StoredRun) -> str:
    summary = summarise(run)
    name = _xml_text(summary.name)
    if summary.mocked:
        name += " (mocked)"
    seconds = f"{summary.seconds:.3f}"
    root = Element("testsuites", name=name, time=seconds)

    tasks_suite = SubElement(root, "testsuite", name=name, time=seconds)
    _add_run(tasks_suite, summary)
    for task in summary.tasks:
        _add_task(tasks_suite, task, summary)

    if summary.review and summary.findings:
        findings_suite = SubElement(root, "testsuite", name=f"{name} findings")
        for finding in summary.findings:
            _add_finding(findings_suite, finding, summary.review)

    _add_counts(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_run(suite: Element, summary: Summary) -> None:
    case = _add_case(suite, "(the run)")
    if summary.status is not RunStatus.PASSED:
        tag = "failure" if summary.is_finished else "error"
        _mark(case, tag, summary.headline, "\n".join(summary.reasons))
    gaps = [f"Gap: {gap}" for gap in summary.gaps]
    lines = [summary.headline, *summary.describe_work(), *gaps]
    SubElement(case, "system-out").text = _xml_text("\n".join(lines))


def _add_task(suite: Element, task: TaskResult, summary: Summary) -> None:
    case = _add_case(suite, task.id)
    case.set("time", f"{task.seconds or 0:.3f}")
    if task.verdict and summary.status is not RunStatus.PASSED:
        _mark(case, "failure", task.verdict, task.verdict)
        return
    if task.status is Status.COMPLETED:
        return
    why = summary.shown_statuses[task.id]
    if task.error:
        why += f": {task.error}"
    if task.status is Status.SKIPPED or summary.is_finished:
        _mark(case, "skipped", why, why)
    else:
        _mark(case, "error", why, why)


def _add_finding(suite: Element, finding: Finding, review: Review) -> None:
    case = _add_case(suite, f"{location(finding)} {finding.title}")
    case.set("file", _xml_text(finding.path))
    case.set("line", str(finding.line))
    text = "\n".join([*code_listing(finding), body_with_proof(finding), review.credit(finding)])
    tag = "failure" if finding.is_at_least(review.fail_on) else "skipped"
    _mark(case, tag, f"{finding.severity}: {finding.title}", text)


def _add_case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", name=_xml_text(name), classname=suite.attrib["name"])


def _mark(case: Element, tag: str, message: str, text: str) -> None:
    """Mark a test case as a failure, an error or skipped."""
    mark = SubElement(case, tag, message=_xml_text(one_line(message, 500)))
    mark.text = _xml_text(text)


def _add_counts(root: Element) -> None:
    for element in (root, *root):
        element.set("tests", _count(element, "testcase"))
        element.set("failures", _count(element, "failure"))
        element.set("errors", _count(element, "error"))
    for suite in root:
        suite.set("skipped", _count(suite, "skipped"))


def _count(element: Element, tag: str) -> str:
    return str(len(element.findall(f".//{tag}")))


def _xml_text(text: str) -> str:
    # XML has no way to write most control characters, nor these two.
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
