// What a person can do about a finding: rule it out, or have it mended.
import { actButton, confirmedAct } from "./acts.js";
import { h } from "./dom.js";
import { draftBox, draftOf, setDraft } from "./drafts.js";
import { state } from "./state.js";

export function findingActs({ stable_id: finding }) {
  // A report has none, and nor has a run whose checkout is elsewhere.
  const dismissed = state.run.review?.dismissed_since;
  if (!dismissed || !finding) return null;
  if (Object.hasOwn(dismissed, finding)) {
    return h("p.text.dismissed", h("strong", "Dismissed: "), dismissed[finding]);
  }
  const draft = `dismiss ${finding}`;
  if (draftOf(draft) != null) return dismissForm(finding, draft);
  return h(
    "div.finding-acts",
    { key: "offer" },
    fixButton(finding),
    h("button", { onclick: () => setDraft(draft, "") }, "Dismiss…"),
  );
}

function dismissForm(finding, draft) {
  const reason = draftOf(draft);
  const close = () => setDraft(draft, null);
  return h(
    "div.finding-acts",
    { key: "dismiss" },
    draftBox(draft, "Why it doesn't count", { "data-takes-focus": "true" }),
    h("button", { onclick: close }, "Keep it"),
    actButton("Dismiss", {
      request: { do: "dismiss", finding, reason },
      isReady: reason.trim() !== "",
      then: close,
      class: "primary sends",
    }),
  );
}

function fixButton(finding) {
  return confirmedAct("Fix…", {
    title: "Fix this finding?",
    text: "A new run mends it in a worktree, and asks you before it changes your files.",
    label: "Start the fix",
    request: { do: "fix", finding },
    then: ({ run }) => (location.hash = `#/${encodeURIComponent(run)}`),
  });
}
