// Shortcuts, and the theme. Everything can also be reached with Tab and Enter.
import { h } from "./dom.js";
import { withStorage } from "./drafts.js";
import { pagesOfRun } from "./pages.js";
import { allTasks, link, saved, shownPage, state, taskLink } from "./state.js";
import { filteredTasks } from "./tasks.js";

const SHORTCUTS = [
  ["1 – 8", "Go to a page"],
  ["j / k", "Open the next or the previous task"],
  ["Esc", "Close the task"],
  ["/", "Filter the tasks"],
  ["t", "Light or dark"],
  ...(saved ? [] : [["r", "All runs"]]),
  ["?", "These keys"],
];

export function keysDialog() {
  return h(
    "div.dialog",
    { id: "keys", popover: "auto", role: "dialog", "aria-label": "Keys" },
    h("h2", "Keys"),
    h(
      "dl.facts",
      SHORTCUTS.map(([keys, meaning]) => [h("dt", h("kbd", keys)), h("dd", meaning)]),
    ),
  );
}

export function onKey(event) {
  const { key, target } = event,
    typing = target.matches("input, textarea");
  if (typing && key === "Escape") target.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "t") switchTheme();
  else if (key === "?") document.getElementById("keys").togglePopover();
  else if (key === "r" && !saved) location.hash = "#/";
  else if (!state.run?.order || document.querySelector(":popover-open")) return;
  else if (pagesOfRun()[key - 1]) location.hash = link({ page: pagesOfRun()[key - 1].name });
  else if (key === "j" || key === "k") stepThroughTasks(key === "j" ? 1 : -1);
  else if (key === "Escape") location.hash = link({ task: null, part: null });
  else if (key === "/") goToFilter(event);
}

function stepThroughTasks(step) {
  const tasks = shownPage() === "tasks" ? filteredTasks() : allTasks();
  const ids = tasks.map((task) => task.id);
  const next = ids[ids.indexOf(state.place.task) + step];
  if (next) location.hash = taskLink(next);
}

function goToFilter(event) {
  event.preventDefault();
  const focus = () => document.getElementById("filter").focus();
  if (shownPage() === "tasks") return focus();
  addEventListener("hashchange", focus, { once: true });
  location.hash = link({ page: "tasks" });
}

export function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  withStorage(() => localStorage.setItem("theme", dataset.theme));
}

export function restoreTheme() {
  document.documentElement.dataset.theme = withStorage(() => localStorage.getItem("theme")) ?? "";
}
