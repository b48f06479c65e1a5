// What the page knows, and where in it the reader is.

export const saved = JSON.parse(document.getElementById("saved").textContent);

export const state = {
  place: {}, // from the address: run, page, task, part, question, candidate, inbox, filter
  list: null, // the runs
  run: null,
  tasks: new Map(),
  spans: new Map(), // the attempts, by number
  heardAt: saved?.at, // when the run was last seen, if it can be seen no more
  detail: null, // the open task's log and output
  diffs: new Map(), // by task, for those whose patches are on show
  rows: null, // the range of the table of tasks, once more has been asked for
  said: null, // the server's answer to the last thing done
  offline: null, // why there is no news: "ended", or "replaced" by a server with another token
  onchange() {},
};

export function change(values) {
  Object.assign(state, values);
  state.onchange();
}

export function link(changes) {
  const { run, page, ...rest } = { ...state.place, page: shownPage(), ...changes };
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#/${encodeURIComponent(run)}/${page ?? ""}${query && "?"}${query}`;
}

export const taskLink = (task) => link({ task, part: null });
export const isLive = () => !saved && !state.offline && state.run?.status === "running";
export const allTasks = () => state.run.order.map((id) => state.tasks.get(id));

/** Those that do work themselves: a task that expanded is left out, and its instances count. */
export function workingTasks() {
  const tasks = allTasks();
  const parents = new Set(tasks.map((task) => task.parent));
  return tasks.filter((task) => !parents.has(task.id));
}

let questionOnShow;

/** One question is shown at a time, and it stays until it is answered or another is chosen. */
export function shownQuestion() {
  const questions = state.run?.questions ?? [];
  const open = questions.filter((question) => !question.answer);
  const question =
    questions.find(({ task }) => task === state.place.question) ??
    open.find(({ task }) => task === questionOnShow) ??
    open[0] ??
    questions[0];
  questionOnShow = question?.task;
  return question;
}

/** Unless the reader has chosen a page, it is the graph, or the patch that waits for them. */
export function shownPage() {
  const page = state.place.page || "changes";
  return page === "changes" && !shownQuestion()?.patches ? "graph" : page;
}

export function readAddress() {
  const [path, query] = location.hash.split("?");
  const [, run, page] = path.split("/");
  const place = {
    ...Object.fromEntries(new URLSearchParams(query)),
    run: saved?.run.id ?? new URLSearchParams(`run=${run ?? ""}`).get("run"),
    page,
  };
  const isOtherRun = place.run !== state.place.run;
  if (isOtherRun) change({ run: null, diffs: new Map(), rows: null });
  if (isOtherRun || place.task !== state.place.task) change({ detail: null });
  change({ place });
}

/** Change the address, so that a reload keeps the change, but add no step for the Back button. */
export function amendAddress(changes) {
  history.replaceState(null, "", link(changes));
  readAddress();
}
