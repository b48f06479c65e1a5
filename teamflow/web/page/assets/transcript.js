// What a task was sent, and what it said and did.
import { h } from "./dom.js";
import { joined } from "./format.js";

const ENTRY_LABELS = {
  prompt: "Prompt",
  answer: "Answer",
  error: "Error",
  denied: "Denied",
  notice: "Notice",
  stdout: "stdout",
  stderr: "stderr",
};
// A window's title or a link, and the choice of a character set or a keypad's mode.
const OTHER_TERMINAL_CODES = /\x1b(\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][A-Z0-9]|[=>78])/g;

export const hasSeveralAttempts = (log) => log[0].attempt !== log.at(-1).attempt;

export function transcript(log) {
  const isHeaded = hasSeveralAttempts(log);
  return log.map((entry, index) => [
    isHeaded && entry.attempt !== log[index - 1]?.attempt && attemptHeading(entry.attempt),
    h(
      "div.entry",
      { "data-kind": entry.kind },
      ENTRY_LABELS[entry.kind] && h("span.label", ENTRY_LABELS[entry.kind]),
      h("p.text", entryText(entry)),
    ),
  ]);
}

function attemptHeading(attempt) {
  const [execution, ordinal] = attempt.split("-");
  return h("h3.attempt", joined(`Attempt ${ordinal}`, execution > 1 && `resume ${execution - 1}`));
}

function entryText({ kind, text }) {
  if (kind === "prompt" && text.length > 400) return `${text.slice(0, 400)}…`;
  return kind === "stdout" || kind === "stderr" ? asOnATerminal(text) : text;
}

/** A command's output. Of a line that was written over, as a progress bar is, the last state. */
export function asOnATerminal(text) {
  const lastState = (line) => line.split("\r").findLast(Boolean) ?? "";
  return text.replace(OTHER_TERMINAL_CODES, "").split("\n").map(lastState).join("\n");
}
