// The top of a run: how it stands, and the button that stops it.
import { actButton } from "./acts.js";
import { h } from "./dom.js";
import { compact, dateAndTime, dollars, duration, joined, number, tokensOf } from "./format.js";
import { badge, progressBar, runStatus, tallyOf } from "./parts.js";
import { runTime } from "./runs.js";
import { isLive, state, workingTasks } from "./state.js";

const ENDED = ["completed", "failed", "skipped", "blocked", "cancelled"];

export function runHeading() {
  const { run } = state;
  const tasks = workingTasks();
  const ended = tasks.filter((task) => ENDED.includes(task.status));
  const figure = (label, value) => h("div", h("dt", label), h("dd", value || "–"));
  const tokens = tokensOf(run.usage);
  const cost = run.usage.cost_usd;
  return h(
    "header.heading",
    h(
      "div.title",
      h(
        "div.line",
        h("h1", { title: run.name }, run.name),
        badge(runStatus(run)),
        run.mocked && h("span.tag", "mocked"),
      ),
      h(
        "p",
        { title: run.description },
        joined(dateAndTime(run.started), run.title || run.description),
      ),
    ),
    h(
      "dl.figures",
      figure("Tasks", [
        `${number(ended.length)} / ${number(tasks.length)}`,
        progressBar(tallyOf(tasks)),
      ]),
      figure("Time", [
        runTime(run),
        run.paused > 0 && h("span.paused", `paused ${duration(run.paused)}`),
      ]),
      figure("Tokens", tokens && compact(tokens)),
      figure("Cost", cost != null ? dollars(cost) : tokens && "unknown"),
    ),
    isLive() && stopButton(),
  );
}

function stopButton() {
  const stop = (force, label) =>
    actButton(label, {
      request: { do: "stop", force },
      class: force && "danger",
    });
  return h(
    "div.stop",
    h("button", { popovertarget: "stop" }, "Stop…"),
    h(
      "div.dialog",
      { id: "stop", popover: "auto", role: "dialog", "aria-label": "Stop this run" },
      h("h2", "Stop this run?"),
      h("p", "Finished work is kept, and ", h("code", "teamflow resume"), " carries on from it."),
      h("div.buttons", stop(false, "Let turns finish"), stop(true, "Stop now")),
    ),
  );
}
