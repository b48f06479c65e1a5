// Every task in a table, with why it is where it is.
import { h } from "./dom.js";
import { number, spending } from "./format.js";
import { current, elapsed, looks, nothing, otherExitCode } from "./parts.js";
import { table, tallyInWords, tallyOf, taskAnchor, worker } from "./parts.js";
import { allTasks, amendAddress, change, link, state, workingTasks } from "./state.js";

const ROWS_AT_A_TIME = 200;

export function filteredTasks() {
  const terms = (state.place.filter ?? "").toLowerCase().split(/\s+/);
  return allTasks().filter((task) => {
    const text = [task.id, task.item, looks(task), worker(task), task.why].join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  });
}

export function tasksPage() {
  const tasks = filteredTasks();
  const { filter = "" } = state.place;
  const clear = h("a.link", { href: link({ filter: null }) }, "Clear the filter");
  function oninput({ target }) {
    change({ rows: null });
    amendAddress({ filter: target.value });
  }
  return h(
    "div.page",
    h(
      "div.toolbar",
      h("input", {
        id: "filter",
        type: "search",
        value: filter,
        "aria-label": "Filter tasks",
        placeholder: "Filter by name, status or teammate",
        oninput,
      }),
      h("span.faint", tallyInWords(tallyOf(workingTasks()))),
    ),
    filter && !tasks.length ? nothing(`No task matches “${filter}”`, clear) : taskTable(tasks),
  );
}

function taskTable(tasks) {
  const [from, to] = rowsShown(tasks);
  const more = (label, left, rows) =>
    left > 0 && h("button", { onclick: () => change({ rows }) }, `${label} (${number(left)} left)`);
  const step = 2 * (to - from);
  return h(
    "div.task-table",
    more("Show earlier", from, [Math.max(from - step, 0), to]),
    table(["Task", "Status", "By", "", ">Time", ">Cost"], tasks.slice(from, to).map(taskRow)),
    more("Show more", tasks.length - to, [from, to + step]),
  );
}

/** The range of rows to draw, which always has the open task in it. */
function rowsShown(tasks) {
  const [from, to] = state.rows ?? [0, ROWS_AT_A_TIME];
  const open = tasks.findIndex((task) => task.id === state.place.task);
  if (open < 0 || (from <= open && open < to)) return [from, to];
  const first = Math.max(open - ROWS_AT_A_TIME / 2, 0);
  state.rows = [first, first + ROWS_AT_A_TIME];
  return state.rows;
}

const depthOf = (task) =>
  task.parent && state.tasks.has(task.parent) ? 1 + depthOf(state.tasks.get(task.parent)) : 0;

function taskRow(task) {
  const reused = task.kept ? "kept from before the resume" : task.cached && "from the cache";
  const asked = state.run.questions.find((question) => question.task === task.id)?.ask;
  const remark =
    task.doing ?? task.why ?? asked ?? (otherExitCode(task) || reused || task.description);
  return h(
    "tr.opens",
    { key: task.id, "aria-current": current(task.id === state.place.task) },
    h("td.indented", { style: `--depth: ${depthOf(task)}` }, taskAnchor(task.id)),
    h("td.faint", looks(task)),
    h("td.by", { title: worker(task) }, worker(task)),
    h("td.faint.fills", task.item && h("span.item", task.item), remark),
    h("td.figure", elapsed(task)),
    h("td.figure", spending(task.usage)),
  );
}
