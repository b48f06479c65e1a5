// The pages of a run, in the order of their tabs.
import { changesPage } from "./changes.js";
import { costPage } from "./cost.js";
import { findingsPage } from "./findings.js";
import { graphPage } from "./graph.js";
import { inboxesPage } from "./inboxes.js";
import { resultPage } from "./result.js";
import { shownQuestion } from "./state.js";
import { tasksPage } from "./tasks.js";
import { timelinePage } from "./timeline.js";

const ordinaryMail = (run) =>
  run.inboxes.flatMap((inbox) => inbox.messages).filter((m) => !m.protocol);

const PAGES = [
  { name: "graph", title: "Graph", draw: graphPage },
  { name: "tasks", title: "Tasks", draw: tasksPage },
  { name: "timeline", title: "Timeline", draw: timelinePage },
  { name: "findings", title: "Findings", draw: findingsPage, total: (run) => run.findings.length },
  {
    name: "inboxes",
    title: "Inboxes",
    draw: inboxesPage,
    total: (run) => ordinaryMail(run).length,
  },
  { name: "cost", title: "Cost", draw: costPage },
  { name: "result", title: "Result", draw: resultPage },
];
const CHANGES = { name: "changes", title: "Changes", draw: changesPage };

export const pagesOfRun = () => (shownQuestion()?.patches ? [...PAGES, CHANGES] : PAGES);
