// What a person has typed and not yet sent. It outlasts a look elsewhere, and a reload.
import { h } from "./dom.js";
import { state } from "./state.js";

/** A CI system may show the report in a sandbox, where any use of storage throws. */
export function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

const drafts = new Map(withStorage(() => JSON.parse(sessionStorage.getItem("drafts"))));
const keyInRun = (name) => `${state.place.run} ${name}`;

export const draftOf = (name) => drafts.get(keyInRun(name));

/** With no value, the draft is dropped. */
export function setDraft(name, value) {
  if (value == null) drafts.delete(keyInRun(name));
  else drafts.set(keyInRun(name), value);
  withStorage(() => sessionStorage.setItem("drafts", JSON.stringify([...drafts])));
  state.onchange();
}

/** A box for the draft of this name. Ctrl-Enter in it presses the `.sends` button beside it. */
export function draftBox(name, label, attributes = {}) {
  return h("textarea", {
    key: name,
    rows: 1,
    placeholder: label,
    "aria-label": label,
    value: draftOf(name) ?? "",
    oninput: ({ target }) => setDraft(name, target.value),
    onkeydown: ({ key, ctrlKey, metaKey, target }) => {
      if (key === "Enter" && (ctrlKey || metaKey))
        target.parentNode.querySelector(".sends")?.click();
    },
    ...attributes,
  });
}
