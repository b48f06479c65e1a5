// What is shown above every page of a run: its questions, and whatever went wrong.
import { h } from "./dom.js";
import { count, number, withCode } from "./format.js";
import { taskAnchor } from "./parts.js";
import { questionCard, questionList } from "./questions.js";
import { state } from "./state.js";

const MOST_LINES = 200;

export function attention() {
  const { run } = state;
  return h(
    "div.attention",
    questionList(),
    questionCard(),
    reasons(run),
    howToResume(run),
    callout("blocked", "Gaps", run.gaps.map(plainLine)),
    callout("blocked", "Damaged", [run.error, ...run.damage].filter(Boolean).map(plainLine)),
  );
}

export function offlineNotice() {
  const text = {
    ended:
      "The dashboard has ended, so this is no longer live. `teamflow ui` prints a new address.",
    replaced: "The dashboard was started again. Open the new address that `teamflow ui` printed.",
  }[state.offline];
  return text && h("p.offline", { role: "status", "data-status": "blocked" }, withCode(text));
}

function reasons(run) {
  // Those that wait for an answer are counted, and shown, as questions.
  const all = run.why_not.filter(({ task }) => state.tasks.get(task)?.status !== "waiting");
  const total = all.length > 1 && h("span.faint", count(all.length, "reason"));
  return callout("failed", ["Why it did not pass", total], all.map(aboutItsTask));
}

/** A line about a task links to it, and is cut short: the task has the rest. */
function aboutItsTask({ text, task }) {
  if (!task) return plainLine(text);
  const rest = text.slice(task.length).replace(/^:? /, "");
  return h("li.of-task", taskAnchor(task), h("span", { title: rest }, rest));
}

function howToResume({ status, resume }) {
  const isUnfinished = ["interrupted", "incomplete", "cancelled"].includes(status);
  return isUnfinished && h("p.resume", "Finished work is kept. To go on: ", h("code", resume));
}

const plainLine = (line) => h("li", withCode(line));

function callout(status, title, items) {
  const unlisted = items.length - MOST_LINES;
  return (
    items.length > 0 &&
    h(
      "section.callout",
      { "data-status": status },
      h("h2", title),
      h(
        "ul",
        items.slice(0, MOST_LINES),
        unlisted > 0 && h("li", `… and ${number(unlisted)} more`),
      ),
    )
  );
}
