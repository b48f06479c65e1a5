// The patch that a question is about, or the candidates to choose from, side by side.
import { diffView, patchSize } from "./diff.js";
import { h } from "./dom.js";
import { nothing, tabs } from "./parts.js";
import { answerButton } from "./questions.js";
import { link, saved, shownQuestion, state } from "./state.js";

export function changesPage() {
  const question = shownQuestion();
  const diffs = state.diffs.get(question.task);
  if (diffs?.error) return nothing("The patch can't be shown", diffs.error);
  // Those of an earlier question of this task must never stand beside this one's buttons.
  if (!diffs || diffs.fingerprint !== question.fingerprint) return nothing("Reading the patch…");
  const isOpen = !saved && !question.answer;
  const { patches } = diffs;
  return h(
    "div.page",
    question.background && h("p.card.text.background", { tabindex: "0" }, question.background),
    patches.length > 1 && patchTabs(patches),
    h(
      "div.patches",
      patches.map(
        (patch, place) => isChosen(patches, place) && patchColumn(patch, place, question, isOpen),
      ),
    ),
  );
}

function isChosen(patches, place) {
  const chosen = Number(state.place.candidate);
  return !patches[chosen - 1] || chosen === place + 1;
}

function patchTabs(patches) {
  const chosen = patches[state.place.candidate - 1];
  return tabs("Patches", [
    { title: "Side by side", href: link({ candidate: null }), chosen: !chosen },
    ...patches.map((patch, place) => ({
      title: patch.label,
      href: link({ candidate: place + 1 }),
      chosen: patch === chosen,
    })),
  ]);
}

function patchColumn(patch, place, question, isOpen) {
  const { label, choice, files } = patch;
  const takesComments = isOpen && !question.expects;
  const style = choice === question.default && "primary";
  return h(
    "section.patch",
    { "aria-label": label || "The patch" },
    label &&
      h(
        "header.line",
        h("h2", { title: label }, label),
        h("span.line.faint", patchSize(files)),
        isOpen &&
          choice &&
          answerButton(question, "Pick this", { do: "answer", value: choice }, style),
      ),
    question.notes[place] && h("p.card.text.background", { tabindex: "0" }, question.notes[place]),
    diffView(patch, { question: takesComments && question, place }),
  );
}
