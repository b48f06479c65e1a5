// Where the tokens and the money went. Each table adds up to the run's total.
import { h } from "./dom.js";
import { count, dollars, number, tokensOf } from "./format.js";
import { nothing, table, taskAnchor } from "./parts.js";
import { state } from "./state.js";

export function costPage() {
  const { costs } = state.run;
  if (!costs.task.length) {
    return nothing("Nothing spent", "No model has reported any usage in this run.");
  }
  const named = (name) => h("strong", name);
  return h(
    "div.page",
    costTable("Teammate", costs.teammate, named),
    costTable("Backend", costs.backend, named),
    costTable("Task", costs.task, spendingTask),
    h("p.footnote", "A cost is the backend's own figure, or else worked out from list prices."),
  );
}

function spendingTask(id) {
  if (state.tasks.has(id)) return taskAnchor(id);
  return [h("strong", id), h("span.faint", " · before the resume")];
}

function costTable(heading, rows, label) {
  const size = state.run.usage.cost_usd == null ? tokensOf : (usage) => usage.cost_usd;
  const largest = Math.max(...rows.map((row) => size(row.usage))) || 1;
  const unnamed = (others) => h("span.faint", others ? count(others, "other") : "Not attributed");
  const row = ({ name, others, usage }) =>
    h(
      "tr",
      h("td", { title: name }, name ? label(name) : unnamed(others)),
      h("td", h("span.share", { style: `width: ${(100 * size(usage)) / largest}%` })),
      usageCells(usage),
    );
  return h(
    "div.costs",
    table(
      [heading, "", ">Tokens in", ">Tokens out", ">Cost"],
      [
        rows.map(row),
        rows.length > 1 && h("tr.sum", h("td", "Total"), h("td"), usageCells(state.run.usage)),
      ],
    ),
  );
}

function usageCells(usage) {
  return [
    h("td.figure.faint", number(usage.input_tokens)),
    h("td.figure.faint", number(usage.output_tokens)),
    h("td.figure", usage.cost_usd == null ? "unknown" : dollars(usage.cost_usd)),
  ];
}
