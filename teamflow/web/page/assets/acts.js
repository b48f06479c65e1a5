// Asks things of the run, once for each time that a person meant to.
import { h } from "./dom.js";
import { serverAddress } from "./server.js";
import { change, state } from "./state.js";

// Longer than a double click, whose second half may land on a button that has only just appeared.
export const PAUSE_MILLISECONDS = 700;

const underWay = new Set();
let isPaused = false;

const mayAct = (verb) => !state.offline && !isPaused && !underWay.has(verb);

export function post(request) {
  const body = JSON.stringify({ run: state.place.run, ...request });
  return fetch(serverAddress("act"), { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The dashboard's server didn't answer." }));
}

/** Send a request, and say how it went. Gives the reply, or nothing if it wasn't carried out. */
export async function act(request) {
  if (!mayAct(request.do)) return null;
  pause();
  underWay.add(request.do);
  const said = await post(request);
  underWay.delete(request.do);
  document.querySelector(".dialog:popover-open")?.hidePopover(); // It would dim the reply.
  change({ said });
  setTimeout(() => state.said === said && change({ said: null }), said.error ? 12000 : 6000);
  return said.error ? null : said;
}

function pause() {
  isPaused = true;
  state.onchange();
  setTimeout(() => {
    isPaused = false;
    state.onchange();
  }, PAUSE_MILLISECONDS);
}

/** A button that acts. While it can't, it keeps the focus, which a disabled one would drop. */
export function actButton(label, { request, then, isReady = true, ...attributes }) {
  const isEnabled = isReady && mayAct(request.do);
  async function onclick(event) {
    if (!isEnabled || event.detail > 1) return;
    const reply = await act(request);
    if (reply) then?.(reply);
  }
  return h("button", { ...attributes, onclick, "aria-disabled": !isEnabled && "true" }, label);
}

/** A button that opens a dialog, for what costs money or throws work away. */
export function confirmedAct(opener, { title, text, label, request, then, style = "primary" }) {
  const id = Object.values(request).join(" ");
  return h(
    "div",
    { key: id },
    h("button", { popovertarget: id }, opener),
    h(
      "div.dialog",
      { id, popover: "auto", role: "dialog", "aria-label": title },
      h("h2.text", title),
      h("p", text),
      h(
        "div.buttons",
        h("button", { popovertarget: id }, "Not now"),
        actButton(label, { request, then, class: style }),
      ),
    ),
  );
}
