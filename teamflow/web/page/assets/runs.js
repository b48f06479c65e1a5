// The list of runs.
import { h } from "./dom.js";
import { count, dateAndTime, duration, now, spending } from "./format.js";
import { badge, nothing, progressBar, runStatus, table } from "./parts.js";
import { saved, state } from "./state.js";

export function runsPage() {
  if (!state.list) return null;
  const { runs, older } = state.list;
  const headings = ["Run", "Status", "Tasks", ">Findings", "Started", ">Time", ">Cost"];
  return h(
    "main.runs",
    { key: "runs" },
    h("h1", "Runs"),
    runs.length
      ? table(headings, runs.map(runRow))
      : nothing("No runs yet", ["Start one with ", h("code", "teamflow run RECIPE"), "."]),
    older > 0 &&
      h(
        "p.footnote",
        `And ${count(older, "older run")}. `,
        h("code", "teamflow ui RUN"),
        " opens any of them.",
      ),
  );
}

const needsYou = (run) => runStatus(run) === "running" && run.counts?.waiting > 0;

function runRow(run) {
  return h(
    "tr.opens",
    { key: run.id },
    h(
      "td",
      h(
        "a.run-name",
        { href: `#/${encodeURIComponent(run.id)}`, title: run.name },
        run.name || run.id,
      ),
      run.mocked && h("span.tag", "mocked"),
      run.damage.length > 0 && h("span.tag", { title: run.damage[0] }, "damaged"),
      h("div.about-run", { title: run.title }, h("span.id", run.id), run.title),
    ),
    h("td", needsYou(run) ? badge("needs you", "waiting") : badge(runStatus(run))),
    h("td", progressBar(run.counts ?? {})),
    h("td.figure", run.findings || ""),
    h("td.faint.whole", dateAndTime(run.started)),
    h("td.figure", runTime(run)),
    h("td.figure", spending(run.usage)),
  );
}

/** The time at work, without the pauses before a resume. */
export function runTime({ executions = [] }) {
  const lastSeen = saved || state.offline ? state.heardAt : now();
  const seconds = executions.reduce(
    (sum, each) => sum + (each.ended ?? lastSeen) - each.started,
    0,
  );
  if (!executions.length) return "";
  return duration(executions.at(-1).ended ? seconds : Math.max(Math.floor(seconds), 0));
}
