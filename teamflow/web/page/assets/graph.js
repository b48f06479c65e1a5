// The graph, as the server laid it out, and beside it what has happened lately.
import { h } from "./dom.js";
import { duration, joined, number, spending, timeOfDay } from "./format.js";
import { current, elapsed, looks, nothing, otherExitCode, taskMark, worker } from "./parts.js";
import { state, taskLink } from "./state.js";

const MOST_DRAWN_WHOLE = 150;
const MOST_STEPS_LISTED = 20;

export function graphPage() {
  const { graph, order } = state.run;
  if (!order.length) return nothing("No tasks", "Those that are added to the run appear here.");
  if (!graph) return nothing("Too many tasks to draw", "The Tasks page lists and filters them.");
  const critical = new Set(graph.critical);
  const parents = new Set(order.map((id) => state.tasks.get(id).parent));
  const inSight = sight(graph);
  const arrows = (stressed) =>
    h("path", {
      class: stressed && "critical",
      d: graph.arrows
        .filter(([, critical, top, bottom]) => critical === stressed && inSight(top, bottom))
        .map(([path]) => path)
        .join(""),
    });
  const places = new Map(graph.boxes);
  const shown = order.filter((id) => {
    const [, y, , height] = places.get(id);
    return inSight(y, y + height) || id === state.place.task;
  });
  return h(
    "div.graph",
    criticalPath(state.run.critical_path),
    h(
      "div.canvas",
      { style: `--width: ${graph.width}; --height: ${graph.height}` },
      shown.map((id) => {
        const [x, y, width, height] = places.get(id);
        const task = state.tasks.get(id);
        const style = `--x: ${x}; --y: ${y}; --w: ${width}; --h: ${height}`;
        return parents.has(id) ? groupBox(task, style) : taskBox(task, style, critical.has(id));
      }),
      h(
        "svg",
        { key: "", viewBox: `0 0 ${graph.width} ${graph.height}`, "aria-hidden": "true" },
        arrows(false),
        arrows(true),
      ),
    ),
  );
}

/** A step may follow another with no arrow between them, if it waited for that one's slot. */
function criticalPath(attempts) {
  const steps = attempts.filter(
    (step, index) => step.paused || step.waited_for || step.task !== attempts[index - 1]?.task,
  );
  if (steps.length < 2) return null;
  const unlisted = steps.length - MOST_STEPS_LISTED;
  const step = ({ task, waited, waited_for: awaited, paused }) => [
    paused > 0 && h("li.delay", `paused ${duration(paused)}`),
    awaited && h("li.delay", `waited ${duration(waited)} for ${awaited}`),
    h("li", h("a", { href: taskLink(task) }, task)),
  ];
  return h(
    "div.legend",
    h("span", "Critical path"),
    h(
      "ol",
      unlisted > 0 && h("li", `${number(unlisted)} more`),
      steps.slice(-MOST_STEPS_LISTED).map(step),
    ),
  );
}

/** Of a big graph, only what is on the screen or near it is drawn. */
function sight(graph) {
  if (graph.boxes.length <= MOST_DRAWN_WHOLE) return () => true;
  const canvas = document.querySelector(".canvas")?.getBoundingClientRect();
  const [top, scale] = canvas ? [canvas.top, canvas.height / graph.height] : [0, 0.7];
  const margin = innerHeight / 2;
  return (from, to) => top + to * scale > -margin && top + from * scale < innerHeight + margin;
}

/** The box around a task has the rest of its id, which would crowd this part out. */
function ownName({ id, parent }) {
  while (parent && !id.startsWith(`${parent}.`)) parent = state.tasks.get(parent)?.parent;
  return parent ? id.slice(parent.length + 1) : id;
}

const opening = (task) => ({
  href: taskLink(task.id),
  title: joined(task.id, task.item, task.why ?? task.description),
  "aria-current": current(task.id === state.place.task),
});

function groupBox(task, style) {
  return h(
    "div.group",
    { key: task.id, style },
    h(
      "a",
      opening(task),
      taskMark(task),
      h("strong", ownName(task)),
      h(
        "span.faint",
        joined(task.item ?? task.kind.replace("_", " "), elapsed(task), spending(task.usage)),
      ),
    ),
  );
}

function taskBox(task, style, critical) {
  const reused = task.kept ? "kept" : task.cached && "cached";
  const stopped = ["failed", "blocked", "skipped", "cancelled", "interrupted"].includes(
    looks(task),
  );
  const remark = task.doing ?? (stopped ? task.why : otherExitCode(task));
  const doer = worker(task) === ownName(task) ? task.kind : worker(task);
  const attributes = { ...opening(task), key: task.id, style, "data-status": looks(task) };
  return h(
    "a.box",
    { ...attributes, class: critical && "critical" },
    taskMark(task),
    h("strong", ownName(task)),
    h("span.time", reused || elapsed(task)),
    h("span.remark", joined(task.item, remark || joined(doer, task.backend, spending(task.usage)))),
  );
}

const FEED_WORDS = {
  running: "started",
  retry: "will be tried again",
  waiting: "waits for an answer",
  completed: "completed",
  failed: "failed",
  skipped: "skipped",
  blocked: "blocked",
  cancelled: "cancelled",
  denied: "was denied",
};

export function activityFeed() {
  const entries = state.run.feed
    .toReversed()
    .map(({ time, task, kind, text }) =>
      h(
        "li",
        { "data-status": kind },
        h("time", timeOfDay(time)),
        h(
          "div",
          task && h("a", { href: taskLink(task), tabindex: "-1" }, task),
          " ",
          h("span.happened", FEED_WORDS[kind]),
          text && h("p", { class: kind === "tool" && "code" }, text),
        ),
      ),
    );
  return h(
    "aside.feed",
    { key: "feed", "aria-label": "Activity" },
    h("h2", "Activity"),
    h("ol", entries),
  );
}
