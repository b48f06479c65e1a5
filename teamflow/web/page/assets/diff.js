// A patch: a list of its files, and then each file's lines.
import { commentBox, commentButton, openComments } from "./comments.js";
import { h, remembered } from "./dom.js";
import { count, number, withCode } from "./format.js";
import { state } from "./state.js";

// A big patch starts with its later files folded, and a long file comes a piece at a time.
const LINES_AT_FIRST = 1500;
const LINES_AT_A_TIME = 500;
const MARKERS = { added: "+", removed: "−" };

const linesChosen = new WeakMap(); // by file, once the reader has folded or unfolded it

/** With a `question`, its lines take comments. `place` tells it from that question's others. */
export function diffView(patch, { question, place = 0 } = {}) {
  const { files, unread } = patch;
  let linesLeft = LINES_AT_FIRST;
  const sections = files.map((file, index) => {
    const byDefault = linesLeft > 0 ? LINES_AT_A_TIME : 0;
    linesLeft -= Math.min(file.lines?.length ?? 0, byDefault);
    return fileSection(file, linesChosen.get(file) ?? byDefault, question, `${place} ${index}`);
  });
  return h(
    "div.diff",
    files.length > 1 && remembered(files, fileList),
    h(
      "div.files",
      unread && h("pre.card.unread", unread),
      question && h("p.hint", "To comment on a line, select its number."),
      sections,
      !unread && !files.length && h("p.faint", "It changes nothing."),
    ),
  );
}

export function patchSize(files) {
  const sum = (field) => files.reduce((total, file) => total + file[field], 0);
  return [
    count(files.length, "file"),
    lineCounts({ added: sum("added"), removed: sum("removed") }),
  ];
}

function lineCounts({ added, removed }) {
  return h(
    "span.counts",
    added > 0 && h("span.plus", `+${number(added)}`),
    removed > 0 && h("span.minus", `−${number(removed)}`),
  );
}

function showLines(file, lines) {
  linesChosen.set(file, lines);
  state.onchange();
}

function fileList(files) {
  function entry(file, index) {
    function onclick({ target }) {
      if (!linesChosen.get(file)) showLines(file, LINES_AT_A_TIME);
      const section = target.closest(".diff").querySelectorAll(".file")[index];
      setTimeout(() => section.scrollIntoView()); // Once it is unfolded, there is room to.
    }
    const [, folder, name] = /^(.*\/)?(.*)$/s.exec(file.path);
    const label = h("span.name", name, " ", h("span.faint", folder));
    const size =
      file.lines?.length === 0 ? h("span.counts.faint", file.notes.at(-1)) : lineCounts(file);
    return h("button", { onclick, title: file.path }, label, size);
  }
  return h(
    "nav.file-list",
    { "aria-label": "Files" },
    h("p.line", patchSize(files)),
    h("div", files.map(entry)),
  );
}

function fileSection(file, shown, question, key) {
  const { path, lines } = file;
  const hidden = shown > 0 && lines ? lines.length - shown : 0;
  const showMore = () => showLines(file, shown * 3);
  return h(
    "section.card.file",
    { "aria-label": path },
    fileHeading(file, shown > 0),
    lines
      ? h("div.rows", rowsOf(file, shown, question, key))
      : h("p.more.faint", withCode("Too large to show here. `teamflow patch` prints it.")),
    hidden > 0 &&
      h("button.more", { onclick: showMore }, `Show more (${count(hidden, "line")} left)`),
  );
}

function fileHeading(file, isOpen) {
  const tags = file.notes.map((note) => h("span.tag", note));
  const content = [h("strong", file.path), tags, lineCounts(file)];
  if (!file.lines?.length) return h("div.file-name", content);
  const onclick = () => showLines(file, isOpen ? 0 : LINES_AT_A_TIME);
  return h("button.file-name", { onclick, "aria-expanded": String(isOpen) }, content);
}

function rowsOf(file, shown, question, fileKey) {
  const comments = question ? openComments(question) : {};
  return file.lines.slice(0, shown).flatMap((line, index) => {
    const key = `${fileKey} ${index}`;
    if (!line.parts) return h("div.row", { key, class: line.kind }, h("span.code", line.text));
    const row = h(
      "div.row",
      { key, class: line.kind },
      h("span.old", line.old),
      h("span.new", line.new),
      h("span.marker", MARKERS[line.kind]),
      remembered(line, colouredCode),
      question && commentButton(question, key, file, line),
    );
    return comments[key] ? [row, commentBox(question, key, comments[key])] : row;
  });
}

function colouredCode({ parts }) {
  return h(
    "span.code",
    parts.map(([kind, text]) => (kind ? h("span", { class: kind }, text) : text)),
  );
}
