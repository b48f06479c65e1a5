// A page is described with h() and brought up to date by update(), which keeps focus, scrolling
// and typing where they are. Strings only ever become text nodes: nothing here parses HTML.

const SVG_TAGS = new Set(["svg", "path"]);
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g; // colours, and moves of the cursor
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** h("a.button.quiet", {href}, ...children). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ");
  const children = rest
    .flat(Infinity)
    .map((child) => (child instanceof Wanted ? child : words(child)));
  return new Wanted(tag, attributes, children);
}

class Wanted {
  constructor(tag, attributes, children, text) {
    Object.assign(this, { tag, attributes, children, text });
  }
}

const built = new WeakMap();

/** What `build` makes of a value that never changes. It is built once, and never compared again. */
export function remembered(value, build) {
  if (!built.has(value)) built.set(value, build(value));
  return built.get(value);
}

// An absent child is kept as empty text, so that its siblings keep their places.
function words(value) {
  return new Wanted("#text", {}, [], value === false ? "" : String(value ?? ""));
}

function visible(text) {
  return text
    .replace(TERMINAL_CODES, "")
    .replace(/\r\n?/g, "\n")
    .replace(UNPRINTABLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

const shownIn = new WeakMap();

export function update(parent, children) {
  const identity = (child, index) => `${child.tag} ${child.attributes.key ?? `#${index}`}`;
  const before = shownIn.get(parent) ?? new Map();
  const after = new Map(children.map((wanted, index) => [identity(wanted, index), { wanted }]));
  for (const [key, old] of before) if (!after.has(key)) old.node.remove();
  let next = parent.firstChild;
  for (const [key, shown] of after) {
    const old = before.get(key);
    shown.node = old?.node ?? create(shown.wanted.tag);
    if (shown.wanted !== old?.wanted) refresh(shown.node, shown.wanted, old?.wanted);
    if (shown.node === next) next = next.nextSibling;
    else parent.insertBefore(shown.node, next);
  }
  shownIn.set(parent, after);
}

function refresh(node, wanted, old) {
  if (wanted.tag === "#text") {
    if (wanted.text !== old?.text) node.data = visible(wanted.text);
    return;
  }
  const previous = old?.attributes ?? {};
  for (const name in { ...previous, ...wanted.attributes }) {
    if (wanted.attributes[name] !== previous[name]) assign(node, name, wanted.attributes[name]);
  }
  update(node, wanted.children);
}

function create(tag) {
  if (tag === "#text") return document.createTextNode("");
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function assign(node, name, value) {
  if (name === "key") return;
  if (name === "value" && node.value === value) return; // Setting it would end a composition.
  if (name.startsWith("on") || name === "value" || name === "checked") node[name] = value;
  else if (name === "style") node.style.cssText = value;
  else if (value === false || value == null || value === "") node.removeAttribute(name);
  else node.setAttribute(name, value);
}
