// A person's comments on the lines of a patch. They are sent with the answer to its question.
import { h } from "./dom.js";
import { draftOf, setDraft } from "./drafts.js";

const LONGEST_QUOTE = 200;
const commentsDraft = ({ task, fingerprint }) => `comments ${task} ${fingerprint}`;

/** Each comment by its line's key, with those that are still empty. */
export const openComments = (question) => draftOf(commentsDraft(question)) ?? {};
export const dropComments = (question) => setDraft(commentsDraft(question), null);
export const commentsOn = (question) =>
  Object.values(openComments(question)).filter(({ text }) => text.trim());

/** The whole comment as the agent reads it. Each line is quoted, since its number may move. */
export function withLineComments(general, question) {
  const blocks = commentsOn(question)
    .toSorted((a, b) => a.path.localeCompare(b.path) || a.number - b.number)
    .map(({ where, code, text }) => `${where}\n> ${code}\n${text.trim()}`);
  return [general.trim(), ...blocks].filter(Boolean).join("\n\n");
}

function setComment(question, key, comment) {
  const comments = { ...openComments(question), [key]: comment };
  if (!comment) delete comments[key];
  setDraft(commentsDraft(question), comments);
}

let lastStarted;

export function commentButton(question, key, { path }, line) {
  const number = line.new ?? line.old;
  const where = `${path}:${number}${line.kind === "removed" ? " (a removed line)" : ""}`;
  function onclick() {
    const whole = [...line.parts.map(([, text]) => text).join("")];
    const code = whole.slice(0, LONGEST_QUOTE).join("") + (whole[LONGEST_QUOTE] ? "…" : "");
    lastStarted = key;
    setComment(
      question,
      key,
      openComments(question)[key] ?? { path, number, where, code, text: "" },
    );
  }
  const tabindex = line.kind === "same" && "-1";
  return h("button.add-comment", { onclick, tabindex, "aria-label": `Comment on ${where}` });
}

export function commentBox(question, key, comment) {
  return h(
    "div.line-comment",
    { key: `comment ${key}` },
    h("textarea", {
      rows: 2,
      value: comment.text,
      placeholder: "What should change here? It is sent with your answer.",
      "aria-label": `Your comment on ${comment.where}`,
      "data-takes-focus": key === lastStarted && "true",
      oninput: ({ target }) => setComment(question, key, { ...comment, text: target.value }),
    }),
    h("button.quiet", { onclick: () => setComment(question, key, null) }, "Remove"),
  );
}
