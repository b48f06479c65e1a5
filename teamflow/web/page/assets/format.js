// Figures in the same words as the terminal uses.
import { h } from "./dom.js";

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const now = () => Date.now() / 1000;
export const tokensOf = (usage) => (usage ? usage.input_tokens + usage.output_tokens : 0);

/** A message of teamflow's, in which backticks mark a command. */
export const withCode = (text) =>
  String(text)
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? h("code", part) : part));

export function duration(seconds) {
  if (seconds == null) return "";
  if (seconds < 59.95) return `${+seconds.toFixed(1)}s`;
  const whole = Math.round(seconds),
    two = (value) => String(value).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return hours ? `${hours}h${two(minutes)}m` : `${minutes}m${two(whole % 60)}s`;
}

export function since(started) {
  return duration(Math.max(Math.floor(now() - started), 0));
}

export function dollars(cost) {
  return `$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;
}

const compactly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const compact = (value) => compactly.format(value).replace("K", "k");

/** The cost, or the tokens where that is unknown. */
export function spending(usage) {
  if (usage?.cost_usd != null) return dollars(usage.cost_usd);
  return tokensOf(usage) ? `${compact(tokensOf(usage))} tokens` : "";
}

const timeFormat = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const dateFormat = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const dated = (format) => (seconds) =>
  seconds > 0 && seconds < 1e12 ? format.format(seconds * 1e3) : "";
export const timeOfDay = dated(timeFormat);
export const dateAndTime = dated(dateFormat);
