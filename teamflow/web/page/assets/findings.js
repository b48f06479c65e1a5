// Each finding beside its code.
import { h } from "./dom.js";
import { findingActs } from "./finding_acts.js";
import { joined } from "./format.js";
import { listed, nothing } from "./parts.js";
import { state } from "./state.js";

export function findingsPage() {
  const { findings, review } = state.run;
  return h(
    "div.page",
    findings.length ? findings.filter(Boolean).map(findingCard) : noFindings(review),
    review && [
      listed("Dismissed", review.dismissed),
      listed("Fixed", review.fixed),
      listed("Less certain", review.doubtful),
      listed("What was reviewed", review.account),
      listed("Rejected by verification", review.rejected),
      listed("Dropped as outside the change", review.dropped),
    ],
  );
}

function noFindings(review) {
  if (!review) return nothing("No review", "Findings come from a report-findings task.");
  return review.complete
    ? nothing("No findings", "This run reported none.")
    : nothing("No findings so far", "The review is not complete, so this is no verdict.");
}

function findingCard(finding) {
  const { line, end_line: end = line, reporters = [] } = finding;
  const where =
    finding.anchor === "none"
      ? " (its line wasn't found)"
      : `:${line}${end > line ? `–${end}` : ""}`;
  const verdict = finding.verified ? "Confirmed: " : "Not confirmed: ";
  const hasVerification = state.run.review?.verification;
  return h(
    "article.card.finding",
    h(
      "div.account",
      h(
        "div.line",
        h("span.severity", { "data-severity": finding.severity }, finding.severity),
        h("span.faint", joined(finding.id, finding.stable_id, finding.category)),
      ),
      h("h2", finding.title),
      h("p.text", withoutTitle(finding)),
      (finding.claims ?? []).map((claim) =>
        h("p.text.faint", h("strong", claimLabel(claim)), claim.title),
      ),
      finding.reason && h("p.text.faint", h("strong", verdict), finding.reason),
      h(
        "p.faint.small",
        joined(
          reporters.length && `Reported by ${reporters.join(", ")}`,
          hasVerification && !finding.verified && !finding.reason && !finding.proof && "unverified",
          (hasVerification || finding.proof) &&
            finding.confidence &&
            `${finding.confidence} confidence`,
          finding.reported_severity && `first reported as ${finding.reported_severity}`,
        ),
      ),
      findingActs(finding),
    ),
    h(
      "div.source",
      h("div.path", finding.path, h("span.faint", where)),
      finding.excerpt
        ? codeLines(
            finding.excerpt.text,
            finding.excerpt.line,
            (at) => at >= line && at <= (end ?? line) && "flagged",
          )
        : finding.quote && codeLines(finding.quote, null, () => "flagged"),
      finding.suggestion && [
        h("div.path.faint", "Suggested"),
        codeLines(finding.suggestion, line, () => "added"),
      ],
      finding.proof && proofLines(finding.proof),
    ),
  );
}

/** A linter's body starts with its title. */
function withoutTitle({ title, body = "" }) {
  const [firstLine, ...rest] = body.trim().split("\n");
  return firstLine.trim() === title ? rest.join("\n").trim() : body;
}

function claimLabel({ path, line, severity }) {
  if (path) return `Also reported at ${path}:${line}, as ${severity}: `;
  return `Also reported as ${severity}: `;
}

function proofLines({ path, test, command, output }) {
  return [
    h("div.path.faint", `Proof: ${path} fails on the change`),
    codeLines(test, 1, () => null),
    h("div.path.faint", `$ ${command}`),
    codeLines(output, null, () => null),
  ];
}

function codeLines(text, first, classOf) {
  const lines = String(text).replace(/\n$/, "").split("\n");
  return h(
    "div.lines",
    h(
      "div",
      lines.map((content, index) =>
        h(
          "div",
          { class: classOf(first + index) },
          h("span.number", first && first + index),
          content,
        ),
      ),
    ),
  );
}
