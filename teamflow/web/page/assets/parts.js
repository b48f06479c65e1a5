// Small pieces that several pages use.
import { h } from "./dom.js";
import { duration, number, since } from "./format.js";
import { isLive, state, taskLink } from "./state.js";

const STATUSES = [
  "completed",
  "skipped",
  "failed",
  "blocked",
  "cancelled",
  "interrupted",
  "waiting",
  "running",
  "unknown",
  "pending",
];

/** A task's status as people read it: one that completed and said no has failed, for instance. */
export const looks = (task) => ifKnown(task.reads_as ?? task.status);
export const runStatus = (run) =>
  run.stopping && !state.offline ? "stopping" : ifKnown(run.status);

/** A command whose exit code is allowed has completed, but earns no tick: tests may be failing. */
export const otherExitCode = (task) =>
  task.status === "completed" && task.exit_code > 0 && `exit code ${task.exit_code}`;
export const taskMark = (task) => mark(otherExitCode(task) ? "warning" : looks(task));

// Without a server, nobody can say whether what was running still is.
export const ifKnown = (status) => (state.offline && status === "running" ? "unknown" : status);

export const mark = (status) =>
  h("span.mark", { "data-status": status, role: "img", "aria-label": status });
export const badge = (status, tone = status) =>
  h("span.badge", { "data-status": tone }, h("span.mark"), status);
export const nothing = (title, hint) => h("div.nothing", h("strong", title), h("p", hint));
export const section = (title, content) =>
  h("section.card.section", { key: title }, h("h2", title), content);
export const current = (yes) => yes && "true";
export const worker = (task) => task.teammate ?? task.uses ?? task.kind.replace("_", " ");

export function listed(title, lines) {
  const paragraphs = lines.map((line) => h("p.text", line));
  return lines.length > 0 && section(title, paragraphs);
}

export function elapsed(task) {
  const ticking = task.status === "running" && task.started && isLive();
  return ticking ? since(task.started) : duration(task.seconds);
}

export function taskAnchor(id) {
  const task = state.tasks.get(id);
  return h("a.task-link", { href: taskLink(id), title: id }, task && taskMark(task), h("span", id));
}

export function tallyOf(tasks) {
  const counts = {};
  for (const task of tasks) counts[looks(task)] = (counts[looks(task)] ?? 0) + 1;
  return counts;
}

export function tallyInWords(counts) {
  return STATUSES.filter((status) => counts[status])
    .map((s) => `${number(counts[s])} ${s}`)
    .join(", ");
}

export function progressBar(counts) {
  return h(
    "span.progress",
    { role: "img", "aria-label": tallyInWords(counts), title: tallyInWords(counts) },
    STATUSES.filter((status) => counts[status]).map((status) =>
      h("span", { key: status, "data-status": status, style: `flex-grow: ${counts[status]}` }),
    ),
  );
}

/** A heading that starts with ">" is of a column of figures. */
export function table(headings, rows) {
  const cells = headings.map((text) =>
    h("th", { scope: "col", class: text.startsWith(">") && "figure" }, text.replace(">", "")),
  );
  return h("div.card.scrolls", h("table", h("thead", h("tr", cells)), h("tbody", rows)));
}

export function tabs(label, entries) {
  return h(
    "nav.tabs",
    { "aria-label": label },
    entries.map(({ title, href, chosen, total }) =>
      h(
        "a",
        { key: title, href, "aria-current": current(chosen) },
        title,
        total > 0 && h("span.total", number(total)),
      ),
    ),
  );
}
