// Keeps the reader's place as the page changes: what is scrolled to, and what has the focus.
import { state } from "./state.js";

let isRevealWanted = false;

/** Scroll to the open task, as soon as it has been drawn. Its run may not have arrived yet. */
export function revealChosenTask() {
  isRevealWanted = true;
}

/**
 * Run `redraw`. A list with `data-follow` then shows its end, unless the reader has scrolled back.
 * It does so even then if that attribute's value has changed, as it does with a new attempt.
 */
export function keepingPlace(redraw) {
  const lists = () => [...document.querySelectorAll("[data-follow]")];
  const scrolledBack = new Map(
    lists()
      .filter((list) => list.scrollHeight - list.scrollTop - list.clientHeight > 40)
      .map((list) => [list, list.dataset.follow]),
  );
  const focused = document.activeElement;

  redraw();

  for (const list of lists()) {
    if (scrolledBack.get(list) !== list.dataset.follow) list.scrollTop = list.scrollHeight;
  }
  showChosenTab();
  if (!focused.isConnected) restoreFocus(focused);
  focusNewBoxes();
  if (isRevealWanted && state.run?.order) reveal();
}

const focusedOnce = new WeakSet();

/** A box that a person has just opened takes the focus, but only once. */
function focusNewBoxes() {
  for (const box of document.querySelectorAll("[data-takes-focus]")) {
    if (!focusedOnce.has(box)) box.focus();
    focusedOnce.add(box);
  }
}

let tabShown;

/** On a phone, the row of tabs is wider than the screen. */
function showChosenTab() {
  const tab = document.querySelector(".run > .tabs [aria-current]");
  if (tab && tab !== tabShown) tab.parentNode.scrollLeft = tab.offsetLeft - innerWidth / 3;
  tabShown = tab;
}

// Never a button: a second press of Enter would answer the next question.
function restoreFocus(lost) {
  const homes = lost.closest(".question") ? [".question", "main"] : [".task", "main"];
  const home = homes.map((selector) => document.querySelector(selector)).find(Boolean);
  home?.focus({ preventScroll: true });
}

function reveal() {
  isRevealWanted = false;
  const chosen = document.querySelector("main :is(.box, .bar, .group a, tr)[aria-current]");
  chosen?.scrollIntoView({ block: "nearest", inline: "nearest" });
}
