// Each member's mail as a conversation, and a way to add to it.
import { actButton, post } from "./acts.js";
import { h } from "./dom.js";
import { draftBox, draftOf, setDraft } from "./drafts.js";
import { joined, timeOfDay, withCode } from "./format.js";
import { current, nothing, taskAnchor } from "./parts.js";
import { allTasks, isLive, link, saved, state } from "./state.js";

const INBOX_HINTS = new Map([
  ["user", "Your own mail"],
  ["team-lead", "Requests to the runner"],
]);

const openInbox = () =>
  state.run.inboxes.find((inbox) => inbox.name === state.place.inbox) ?? state.run.inboxes[0];
const sentAt = (message) => Date.parse(message.timestamp) / 1000;
const isNewToUser = (message) => message.to === "user" && !message.read;

/** The mail to a member and from it, oldest first. */
function conversationOf(name) {
  return state.run.inboxes
    .flatMap((inbox) => inbox.messages.map((message) => ({ ...message, to: inbox.name })))
    .filter((message) => message.to === name || (message.sender === name && !message.protocol))
    .sort((a, b) => sentAt(a) - sentAt(b));
}

export function inboxesPage() {
  const { inboxes, status } = state.run;
  const open = openInbox();
  const messages = conversationOf(open.name);
  const isWritable = !saved && open.backend && !["passed", "failed"].includes(status);
  const lastSent = messages.findLast((message) => message.sender === "user");
  return h(
    "div.page.fitted",
    h(
      "div.card.inboxes",
      h(
        "nav",
        { "aria-label": "Inboxes" },
        inboxes.map((inbox) => inboxLink(inbox, inbox === open)),
      ),
      h(
        "div.mail",
        { key: `mail ${open.name}` },
        messages.length
          ? h("ol", { "data-follow": lastSent?.id ?? "all", tabindex: "0" }, messages.map(letter))
          : nothing("No mail", `Nothing has been sent to ${open.name}.`),
        isWritable && composer(open.name),
      ),
    ),
  );
}

const reportedRead = new Set();

/** The user's mail counts as read once it has been on show. */
export function markMailRead() {
  if (saved || document.hidden || state.offline || state.run.removed) return;
  const messages = conversationOf(openInbox().name)
    .filter((message) => isNewToUser(message) && !reportedRead.has(message.id))
    .map((message) => message.id);
  for (const id of messages) reportedRead.add(id);
  if (messages.length) post({ do: "read", messages });
}

function inboxLink(inbox, isChosen) {
  const { name } = inbox;
  const mail = conversationOf(name).filter((message) => !message.protocol);
  const unread = mail.filter(isNewToUser).length;
  return h(
    "a",
    { href: link({ inbox: name }), title: name, "aria-current": current(isChosen) },
    h("strong", name),
    unread ? h("span.total.new", `${unread} new`) : h("span.total", mail.length || ""),
    h("span.faint", INBOX_HINTS.get(name) ?? joined(inbox.backend, standingOf(inbox))),
  );
}

/** The teammate's latest task to have started. */
function latestTaskOf(name) {
  const tasks = allTasks().filter((task) => task.teammate === name && task.started);
  return tasks.sort((a, b) => a.started - b.started).at(-1);
}

function standingOf({ name, state: stored }) {
  if (isLive() && stored === "busy") return "busy";
  if (latestTaskOf(name)?.status === "failed") return "its last task failed";
  return isLive() ? stored : "stopped";
}

function letter(message) {
  const { id, sender, to, text, urgent, protocol } = message;
  const time = h("time", timeOfDay(sentAt(message)));
  if (protocol) return h("li.protocol", { key: id }, h("span", protocolInWords(message)), time);
  return h(
    "li.letter",
    { key: id, class: sender === "user" && "own" },
    h(
      "div.line",
      h("strong", sender === "user" ? "You" : sender),
      h("span.faint", `to ${to === "user" ? "you" : to}`),
      urgent && h("span.tag", "urgent"),
      isNewToUser(message) && h("span.tag", "unread"),
      time,
    ),
    h("p.text", text),
    !message.read && to !== "user" && whyUnread(message),
  );
}

function protocolInWords({ sender, protocol: { type, ...fields } }) {
  const facts = Object.entries(fields)
    .filter(([name]) => !["from", "timestamp", "fingerprint"].includes(name))
    .filter(([, value]) => value !== "" && value != null)
    .map(
      ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
    );
  return joined(sender, type.replaceAll("_", " "), ...facts);
}

/** Mail stays unread until a turn that was given it succeeds. */
function whyUnread(message) {
  const task = latestTaskOf(message.to);
  const hasTriedSince = task && task.started + (task.seconds ?? 0) >= sentAt(message);
  const isFailing = hasTriedSince && task.why && ["failed", "pending"].includes(task.status);
  const waits = `It waits for \`${state.run.resume}\`.`;
  return [
    isFailing &&
      h("div.why", { "data-status": "failed" }, taskAnchor(task.id), h("p.text", task.why)),
    h("p.faint.small", state.run.status === "running" ? "Not read yet." : withCode(waits)),
  ];
}

function composer(to) {
  const draft = `mail ${to}`;
  const urgency = `urgent ${to}`;
  const text = draftOf(draft) ?? "";
  const urgent = draftOf(urgency) ?? false;
  const onchange = ({ target }) => setDraft(urgency, target.checked);
  return h(
    "div.composer",
    { key: "composer" },
    draftBox(draft, `Message ${to}`, { rows: 2 }),
    h(
      "div.buttons",
      h("label", h("input", { type: "checkbox", checked: urgent, onchange }), "Urgent"),
      actButton("Send", {
        request: { do: "send", to, text, urgent },
        isReady: text.trim() !== "",
        then: () => [draft, urgency].forEach((name) => setDraft(name, null)),
        class: "primary sends",
      }),
    ),
  );
}
