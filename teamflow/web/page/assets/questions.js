// The question that waits for a person, and the ways to answer it.
import { actButton, PAUSE_MILLISECONDS } from "./acts.js";
import { commentsOn, dropComments, withLineComments } from "./comments.js";
import { h } from "./dom.js";
import { draftBox, draftOf, setDraft } from "./drafts.js";
import { count, withCode } from "./format.js";
import { current, mark, taskAnchor } from "./parts.js";
import { amendAddress, isLive, link, saved, shownPage, shownQuestion, state } from "./state.js";

const identityOf = (question) => `${question.task} ${question.fingerprint}`;
const replyDraft = (question) => `reply ${identityOf(question)}`;

export function questionList() {
  const { questions } = state.run;
  if (questions.length < 2) return null;
  const answered = questions.filter((question) => question.answer).length;
  const shown = shownQuestion();
  const entry = ({ task, answer }) =>
    h(
      "a.task-link",
      { key: task, href: link({ question: task }), "aria-current": current(task === shown.task) },
      mark(answer ? "completed" : "waiting"),
      h("span", task),
    );
  return h(
    "nav.questions",
    { "aria-label": "Questions" },
    h("strong", count(questions.length, "question"), answered > 0 && `, ${answered} answered`),
    h("div", questions.map(entry)),
  );
}

export function questionCard() {
  const question = shownQuestion();
  noteShown(question);
  if (!question) return null;
  const { task, ask, answer, patches } = question;
  const seeChanges = patches > 1 ? `Compare ${patches} patches` : "See the patch";
  return h(
    "section.question",
    {
      key: identityOf(question),
      tabindex: "-1",
      "data-status": "waiting",
      "aria-label": `Question from ${task}`,
    },
    h(
      "div.asked",
      h(
        "div.line",
        taskAnchor(task),
        patches > 0 &&
          shownPage() !== "changes" &&
          h("a.link", { href: link({ page: "changes", task: null }) }, seeChanges),
      ),
      h("p.text", { tabindex: "0" }, ask),
    ),
    answer ? answerGiven(answer) : !saved && h("div.answer", waysToAnswer(question)),
  );
}

function answerGiven({ approved, comment, value }) {
  const verb = value == null ? (approved ? "Approved" : "Rejected") : "Answered";
  const words = value ?? comment;
  const waits = `It waits for \`${state.run.resume}\`.`;
  return h(
    "div.answered",
    h("p.text", h("strong", verb), words && `: ${words}`),
    !isLive() && h("p.faint", withCode(waits)),
  );
}

function waysToAnswer(question) {
  if (Array.isArray(question.expects)) return choiceButtons(question);
  return question.expects ? textAnswer(question) : approvalButtons(question);
}

function choiceButtons(question) {
  const button = (value) =>
    answerButton(question, value, { do: "answer", value }, value === question.default && "primary");
  return h("div.buttons.choices", question.expects.map(button));
}

function textAnswer(question) {
  const value = draftOf(replyDraft(question))?.trim() || question.default;
  return [
    draftBox(replyDraft(question), "Your answer", {
      placeholder: question.default ?? "Your answer",
    }),
    answerButton(question, "Answer", { do: "answer", value }, "primary sends"),
  ];
}

// Neither is pressed by Enter in the comment, which must never approve.
function approvalButtons(question) {
  const comment = withLineComments(draftOf(replyDraft(question)) ?? "", question);
  const onLines = commentsOn(question).length;
  const reject = onLines ? `Reject with ${count(onLines, "comment")}` : "Reject";
  return [
    draftBox(replyDraft(question), "Comment"),
    h(
      "div.buttons",
      answerButton(question, reject, { do: "reject", comment }, onLines && "primary"),
      answerButton(question, "Approve", { do: "approve", comment }, !onLines && "primary"),
    ),
  ];
}

/** The fingerprint binds the answer to the question that is on show. */
export function answerButton(question, label, request, style) {
  const { task, fingerprint } = question;
  function then() {
    setDraft(replyDraft(question), null);
    dropComments(question);
    if (state.place.question === task) amendAddress({ question: null });
  }
  return actButton(label, {
    request: { ...request, task, fingerprint },
    isReady: settled === identityOf(question) && (request.do !== "answer" || request.value != null),
    then,
    class: style,
  });
}

// A question can be answered only once it has been on show for a moment. Until then, a click on
// it was meant for whatever was there before.
let latest;
let settled;
let settling;

function noteShown(question) {
  const identity = question && identityOf(question);
  if (identity === latest) return;
  latest = identity;
  settled = null;
  clearTimeout(settling);
  settling = setTimeout(() => {
    settled = identity;
    state.onchange();
  }, PAUSE_MILLISECONDS);
}
