// Puts the page together, and draws it again whenever something changes.
import { attention, offlineNotice } from "./attention.js";
import { h, update } from "./dom.js";
import { withCode } from "./format.js";
import { activityFeed } from "./graph.js";
import { runHeading } from "./heading.js";
import { markMailRead } from "./inboxes.js";
import { keysDialog, onKey, restoreTheme, switchTheme } from "./keys.js";
import { followWhatIsShown } from "./news.js";
import { pagesOfRun } from "./pages.js";
import { nothing, runStatus, tabs } from "./parts.js";
import { runsPage } from "./runs.js";
import { isLive, link, readAddress, saved, shownPage, state } from "./state.js";
import { taskPanel } from "./task.js";
import { keepingPlace, revealChosenTask } from "./viewport.js";

function topBar() {
  return h(
    "header.top",
    h(saved ? "span.brand" : "a.brand", { href: !saved && "#/" }, "teamflow"),
    state.place.run && h("span.id", state.place.run),
    h("button.quiet.keys", { popovertarget: "keys" }, "Keys"),
    h("button.quiet.theme", {
      onclick: switchTheme,
      "aria-label": "Light or dark",
      title: "Light or dark (t)",
    }),
    keysDialog(),
  );
}

function runPage() {
  const { run, place } = state;
  const allRuns = h("a.link", { href: "#/" }, "See the other runs");
  if (run?.removed) return nothing("This run was removed", [run.error, " ", allRuns]);
  if (!run?.order) return run?.error && nothing("This run can't be shown", run.error);
  const pages = pagesOfRun();
  const page = pages.find(({ name }) => name === shownPage()) ?? pages[0];
  return h(
    "div.run",
    { key: "run", "data-page": page.name },
    runHeading(),
    attention(),
    tabs(
      "Pages",
      pages.map(({ name, title, total }) => ({
        title,
        href: link({ page: name }),
        chosen: name === page.name,
        total: total?.(run),
      })),
    ),
    h(
      "div.columns",
      h("main", { key: page.name, tabindex: "-1" }, page.draw()),
      place.task ? taskPanel() : page.name === "graph" && activityFeed(),
    ),
  );
}

function body() {
  try {
    return state.place.run ? runPage() : runsPage();
  } catch (error) {
    console.error(error);
    return nothing("This page can't be shown", `The run's files may be damaged (${error}).`);
  }
}

function toast() {
  const { said } = state;
  const text = said && withCode(said.error ?? said.said);
  return h("div.toast", { role: "status" }, said && h("p", { class: said.error && "error" }, text));
}

function tabTitle() {
  const { run } = state;
  if (!run?.name || run.removed) return "teamflow";
  const asks = isLive() && run.questions.some((question) => !question.answer);
  return `${asks ? "needs you" : runStatus(run)} · ${run.name}`;
}

let isDrawPending = false;

function draw() {
  isDrawPending = false;
  followWhatIsShown();
  const parts = [topBar(), h("div", offlineNotice()), h("div.body", body()), toast()];
  keepingPlace(() => update(document.getElementById("app"), parts));
  document.title = tabTitle();
  if (state.run?.order && shownPage() === "inboxes") markMailRead();
}

function navigate() {
  const before = state.place;
  const opener = document.querySelector("main a[aria-current], main tr[aria-current] a");
  readAddress();
  const { task, page } = state.place;
  if (task && (task !== before.task || page !== before.page)) revealChosenTask();
  draw();
  if (task === before.task) return;
  if (task) document.querySelector(".task")?.focus();
  else opener?.focus();
}

state.onchange = () => {
  if (!isDrawPending) setTimeout(() => isDrawPending && draw());
  isDrawPending = true;
};
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
// Either may bring another part of a big graph into sight.
addEventListener("resize", state.onchange);
addEventListener(
  "scroll",
  ({ target }) => target.querySelector(".canvas") && state.onchange(),
  true,
);
if (!saved) {
  document.addEventListener("visibilitychange", followWhatIsShown);
  setInterval(() => !state.offline && (isLive() || !state.place.run) && state.onchange(), 1000);
}
restoreTheme();
navigate();
