// Keeps the state up to date: from the server's sockets, or in a report from what is saved in it.
import { now } from "./format.js";
import { serverAddress } from "./server.js";
import { change, isLive, saved, shownPage, shownQuestion, state } from "./state.js";
import { shownPart } from "./task.js";

const SERVER_FAILED = 1011; // the code with which a socket is then closed
const following = new Map(); // For each query, the function that stops following it.
const nothingToStop = () => {};

/** Follow what is on show, and nothing else. */
export function followWhatIsShown() {
  if (state.offline) return;
  const wanted = new Map(wantedNews().map((news) => [JSON.stringify(news.query), news]));
  for (const [key, stop] of following) {
    if (wanted.has(key)) continue;
    stop();
    following.delete(key);
  }
  for (const [key, news] of wanted) {
    if (!following.has(key)) following.set(key, saved ? readSaved(news) : listen(news));
  }
}

/** A hidden tab follows only a live run, whose state is in its title. */
function wantedNews() {
  const { run, task } = state.place;
  const isSeen = saved || !document.hidden;
  if (!run) return isSeen ? [{ query: {}, take: (list) => change({ list }) }] : [];
  const wanted = [];
  if (isSeen || isLive() || !state.run) wanted.push({ query: { run }, take: takeRun });
  if (!isSeen) return wanted;
  if (task) wanted.push({ query: { run, task }, take: takeDetail });
  const asker = shownPage() === "changes" && shownQuestion().task;
  for (const patches of [asker, shownPart() === "Patch" && task].filter(Boolean)) {
    wanted.push({ query: { run, patches }, take: (news) => takeDiffs(patches, news) });
  }
  return wanted;
}

function readSaved({ query, take }) {
  if (query.task) take(new Map(saved.details).get(query.task) ?? {}, true);
  else if (query.patches) take(new Map(saved.diffs).get(query.patches) ?? { patches: [] });
  else take(saved.run, true);
  return nothingToStop;
}

function listen({ query, take }) {
  const socket = new WebSocket(`ws://${location.host}/${serverAddress("socket", query)}`);
  let isFirst = true;
  socket.onmessage = (message) => {
    take(JSON.parse(message.data), isFirst);
    isFirst = false;
  };
  socket.onclose = ({ code }) => {
    const error = "The server failed to read it.";
    if (code === SERVER_FAILED && query.run) take({ error }, isFirst);
    const key = JSON.stringify(query);
    following.set(key, nothingToStop);
    setTimeout(checkServer, 500, key);
  };
  return () => {
    socket.onmessage = socket.onclose = null;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
}

/** A socket has closed. Say why, and open it again once the server lets the page in. */
async function checkServer(key) {
  const response = await fetch(serverAddress("./"), { method: "HEAD" }).catch(() => null);
  if (response?.ok) {
    if (following.get(key) === nothingToStop) following.delete(key);
    change({ offline: null });
    return;
  }
  if (!state.offline) change({ heardAt: now() });
  change({ offline: response?.status === 403 ? "replaced" : "ended" });
  setTimeout(checkServer, 1000, key);
}

function takeRun({ tasks = [], spans = [], ...news }, isFirst) {
  if (isFirst) change({ run: {}, tasks: new Map(), spans: new Map() });
  for (const task of tasks) state.tasks.set(task.id, task);
  for (const span of spans) state.spans.set(span.number, span);
  change({ run: { ...state.run, ...news } });
}

function takeDiffs(task, news) {
  state.diffs.set(task, { ...state.diffs.get(task), ...news });
  state.onchange();
}

function takeDetail({ log = [], ...news }, isFirst) {
  const detail = isFirst ? { log: [] } : state.detail;
  if (!detail) return; // Another task has just been opened.
  for (const entry of log) addToLog(detail.log, { ...entry });
  change({ detail: { ...detail, ...news } });
}

// An agent's words come up to three times: in pieces, as a message, and as the answer.
function addToLog(log, entry) {
  const lastIs = (kind) => log.at(-1)?.kind === kind && log.at(-1).attempt === entry.attempt;
  if (["delta", "stdout", "stderr"].includes(entry.kind) && lastIs(entry.kind)) {
    log.at(-1).text = (log.at(-1).text + entry.text).slice(-1e6);
    return;
  }
  const repeats = lastIs("delta") || lastIs("message");
  const whole = entry.kind === "answer" || (entry.kind === "message" && lastIs("delta"));
  if (repeats && whole && entry.text.includes(log.at(-1).text.trim())) log.pop();
  log.push(entry);
}
