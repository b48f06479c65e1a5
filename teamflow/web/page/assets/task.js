// One task, opened beside whichever page is on show.
import { diffView } from "./diff.js";
import { h } from "./dom.js";
import { count, joined, spending } from "./format.js";
import { badge, elapsed, looks, nothing, otherExitCode, tabs, taskAnchor } from "./parts.js";
import { allTasks, link, state } from "./state.js";
import { steering } from "./steering.js";
import { asOnATerminal, hasSeveralAttempts, transcript } from "./transcript.js";

export function taskPanel() {
  const id = state.place.task;
  const task = state.tasks.get(id);
  const closed = link({ task: null, part: null });
  return h(
    "aside.task",
    { key: "task", "aria-label": "Task", tabindex: "-1", "data-part": shownPart() },
    h(
      "header",
      h(
        "div.line",
        h("h2", id),
        task && badge(looks(task), otherExitCode(task) ? "warning" : looks(task)),
        h("a.close", { href: closed, "aria-label": "Close", title: "Close (Esc)" }, "×"),
      ),
      task && aboutTask(task),
    ),
    h("div.contents", taskContent(task)),
    task && steering(task),
  );
}

function taskContent(task) {
  if (!task) return nothing("No such task", "It is not in this run.");
  if (state.detail) return taskParts(task, state.detail);
  return state.offline && nothing("Not connected", "Its logs are in the run's folder.");
}

function aboutTask(task) {
  const inner = allTasks().filter((other) => other.parent === task.id);
  const item = itemOf(task);
  return h(
    "div.about",
    h(
      "p.faint",
      joined(
        [task.teammate, task.backend].filter(Boolean).join(" on ") || task.uses || task.kind,
        elapsed(task),
        spending(task.usage),
        task.attempts > 1 && count(task.attempts, "attempt"),
        task.exit_code && `exit code ${task.exit_code}`,
        task.cached && "cached",
        task.kept && "kept",
        task.mocked && "mocked",
      ),
    ),
    item && h("div.related", h("span.faint", "Item"), h("span.text", item)),
    task.description && h("p.text", task.description),
    relatedTasks("Needs", task.needs ?? []),
    relatedTasks(
      "Holds",
      inner.map((other) => other.id),
    ),
    task.why && h("p.text.why", { "data-status": looks(task) }, task.why),
  );
}

const itemOf = (task) => task && (task.item ?? itemOf(state.tasks.get(task.parent)));

function relatedTasks(label, ids) {
  return (
    ids.length > 0 &&
    h(
      "div.related",
      h("span.faint", label),
      ids.slice(0, 12).map(taskAnchor),
      ids.length > 12 && h("span.faint", `and ${ids.length - 12} more`),
    )
  );
}

/** Each part that the task has, by its title, with the function that draws it. */
function partsOf(task, { log, output, asked, patches = [] }) {
  const prompts = log.filter((entry) => entry.kind === "prompt");
  const hasPatch = task.kind === "approval" ? /^diff --git /m.test(task.question) : patches.length;
  const shownOutput = () => (task.kind === "shell" ? asOnATerminal(output) : output);
  const parts = [
    log.length && ["Transcript", () => transcript(log)],
    prompts.length && ["Prompt", () => prompts.map((entry) => h("pre.block", entry.text))],
    asked && ["Question", () => h("p.text", asked)],
    output && ["Output", () => h("pre.block", shownOutput())],
    hasPatch && ["Patch", () => patchesOf(task)],
  ];
  return new Map(parts.filter(Boolean));
}

export function shownPart() {
  const task = state.tasks.get(state.place.task);
  const titles = task && state.detail ? [...partsOf(task, state.detail).keys()] : [];
  return titles.includes(state.place.part) ? state.place.part : titles[0];
}

function taskParts(task, detail) {
  const { log } = detail;
  const parts = partsOf(task, detail);
  const chosen = shownPart();
  const damage = detail.damage ?? detail.error;
  const trouble = damage && h("p.text.why", { "data-status": "blocked" }, damage);
  if (!chosen) return trouble || nothing("Nothing to show", "It has left no log and no output.");
  const isGrowing = chosen === "Transcript" && task.status === "running";
  const isFollowed = isGrowing || (chosen === "Transcript" && hasSeveralAttempts(log));
  return [
    tabs(
      "Parts of the task",
      [...parts.keys()].map((title) => ({
        title,
        href: link({ part: title }),
        chosen: title === chosen,
      })),
    ),
    h(
      "div.part",
      {
        key: `${task.id} ${chosen}`,
        tabindex: "0",
        role: "region",
        "aria-label": chosen,
        "data-follow": isFollowed && log.at(-1).attempt,
        class: isGrowing && "growing",
      },
      trouble,
      parts.get(chosen)(),
    ),
  ];
}

function patchesOf(task) {
  const diffs = state.diffs.get(task.id);
  if (!diffs?.patches) return h("p.faint", diffs?.error ?? "Reading the patch…");
  return diffs.patches.map((patch) => [
    patch.label && h("h3.attempt", patch.label),
    diffView(patch),
  ]);
}
