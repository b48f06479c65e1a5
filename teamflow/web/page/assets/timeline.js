// Who worked on what, and when. The axis is the time at work: a pause is only marked on it.
import { h } from "./dom.js";
import { duration, joined, now } from "./format.js";
import { current, ifKnown, nothing } from "./parts.js";
import { isLive, state, taskLink } from "./state.js";

const OTHER_LANES = { shell: "Commands", action: "Actions", approval: "Questions" };
const TICK_STEPS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400,
];
const MOST_BARS = 5000;
const SHORTEST_WAIT = 0.05;

export function timelinePage() {
  const executions = onTheAxis(state.run.executions);
  const spans = [...state.spans.values()].slice(-MOST_BARS).map((span) => placed(span, executions));
  if (!spans.length) return nothing("Nothing has started", "Each task appears here once it does.");
  const last = executions.at(-1);
  const length = Math.max(...spans.map((span) => span.end), last.end, 0.1);
  const step = TICK_STEPS.find((step) => length / step <= 8) ?? length / 4;
  const percent = (seconds) => `${((100 * seconds) / length).toFixed(3)}%`;
  const ticks = Array.from({ length: Math.ceil(length / step) }, (_, index) => index * step);
  const lanes = [...Map.groupBy(spans, laneOf)].sort(([, a], [, b]) => rankOf(a[0]) - rankOf(b[0]));
  return h(
    "div.page",
    h(
      "div.card.timeline",
      { style: `--step: ${percent(step)}` },
      h(
        "div.lane.axis",
        h("div"),
        h(
          "div.tracks",
          ticks.map((at) => h("span", { style: `left: ${percent(at)}` }, duration(at))),
        ),
      ),
      executions.length > 1 && pauses(executions, length, percent),
      lanes.map(([name, inLane]) => lane(name, inLane, percent)),
    ),
    spans.some((span) => span.critical) &&
      h("p.footnote", "The critical path is outlined, and the waits along it are hatched."),
  );
}

/** Each execution with its `start` and `end` on the axis, and the `pause` before it. */
function onTheAxis(executions) {
  let end = 0;
  return executions.map((execution, index) => {
    const start = end;
    const pause = index && execution.started - executions[index - 1].ended;
    end += (execution.ended ?? (isLive() ? now() : state.heardAt)) - execution.started;
    return { ...execution, start, end, pause };
  });
}

function placed(span, executions) {
  const execution = executions.find(({ number }) => number === span.execution) ?? executions[0];
  const at = (time) => execution.start + time - execution.started;
  const start = at(span.started);
  // Every item of a wide `for_each` waits for a slot. Only the waits that cost time are drawn.
  const wait = span.critical && span.waited > SHORTEST_WAIT ? Math.min(span.waited, start) : 0;
  return { ...span, start, wait, end: span.ended ? at(span.ended) : execution.end };
}

/** The teammates come first, and the questions last. */
function rankOf({ teammate, kind }) {
  if (teammate) return 0;
  return kind === "approval" ? 2 : 1;
}

const laneOf = (span) => span.teammate ?? OTHER_LANES[span.kind] ?? "Others";

function lane(name, spans, percent) {
  const backends = new Set(spans.map((span) => span.backend));
  const busy = duration(spans.reduce((sum, span) => sum + span.end - span.start, 0));
  const tracks = stack(spans);
  return h(
    "div.lane",
    { key: `lane ${name}` },
    h("div", { title: name }, h("strong", name), h("span.faint", joined(...backends, busy))),
    h(
      "div.tracks",
      { style: `--tracks: ${tracks}` },
      spans.map((span) => bar(span, percent)),
    ),
  );
}

function bar(span, percent) {
  const { number, task, start, end, wait, track } = span;
  const place = (left, width) =>
    `left: ${percent(left)}; width: ${percent(width)}; --track: ${track}`;
  const waited =
    span.waited > SHORTEST_WAIT && `waited ${duration(span.waited)} for ${span.waited_for}`;
  const attempt = span.attempt > 1 && `attempt ${span.attempt}`;
  return [
    wait > 0 &&
      h(
        "span.wait",
        { key: `wait ${number}`, title: waited, style: place(start - wait, wait) },
        waited,
      ),
    h(
      "a.bar",
      {
        key: number,
        href: taskLink(task),
        title: joined(task, attempt, span.status, duration(end - start), waited),
        class: span.critical && "critical",
        "data-status": ifKnown(span.status),
        "aria-current": current(task === state.place.task),
        style: place(start, end - start),
      },
      task,
    ),
  ];
}

function pauses(executions, length, percent) {
  const marks = executions.slice(1).map(({ start, pause }) => {
    const attributes = { style: `left: ${percent(start)}`, class: start > length / 2 && "late" };
    return h("span.pause", attributes, h("span", `paused ${duration(pause)}`));
  });
  return h("div.lane.pauses", { key: "pauses" }, h("div"), h("div", marks));
}

/** Give spans that overlap tracks of their own, and return how many that takes. */
function stack(spans) {
  const ends = [];
  for (const span of spans) {
    const free = ends.findIndex((end) => end <= span.start - span.wait + 0.002);
    span.track = free < 0 ? ends.length : free;
    ends[span.track] = span.end;
  }
  return ends.length;
}
