// Every link and form works without this. It adds refreshing, reading a chart's values, and sorting a report.
"use strict";

// How long a live page waits for an answer before it says that it is stale.
const patience = 8000;

let updated = Date.now();
let trouble = "";

const keyOf = (node) => node.nodeName + (node.id || node.dataset?.key || "");

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// morph makes a node like another, and keeps all that it can: scroll, focus and selection belong to nodes.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  const isHeld = (node.nodeType === Node.TEXT_NODE || node.nodeName === "TBODY") && isSelected(node);
  if (isHeld) {
    document.body.classList.add("holding");
  } else if (node.nodeType === Node.TEXT_NODE) {
    node.data = fresh.data;
  } else if (node.nodeName !== "OUTPUT") {
    morphAttributes(node, fresh);
    morphChildren(node, fresh);
  }
}

function morphAttributes(node, fresh) {
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}

function morphChildren(node, fresh) {
  const old = Map.groupBy(node.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const match = old.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const unmatched of [...old.values()].flat()) unmatched.remove();
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

function show(fresh) {
  const focused = document.activeElement;
  document.body.classList.remove("holding");
  for (const part of ["header", "main"]) morph(document.querySelector(part), fresh.querySelector(part));
  document.title = fresh.title;
  // A row that has moved has lost the focus.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  read(document.querySelector(".steps a:hover, .steps a:focus"));
}

async function refresh() {
  try {
    const response = await fetch(location.origin + location.pathname + location.search,
      { signal: AbortSignal.timeout(60000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const reason = fresh.querySelector("h1")?.textContent ?? `The server answers with status ${response.status}.`;
    // The last numbers are worth more than an error, as long as the page says that they are old.
    const keepsNumbers = !response.ok && document.querySelector(".table");
    if (keepsNumbers || !fresh.querySelector("main")) {
      trouble = reason;
      return;
    }
    trouble = "";
    show(fresh);
    updated = Date.now();
  } catch {
    trouble = "trailcount serve does not answer.";
  }
}

function sayIfStale() {
  const age = Date.now() - updated;
  const stale = `Stale: last updated ${Math.round(age / 1000)} s ago. ${trouble}`;
  const isStale = age > patience || trouble !== "";
  document.getElementById("stale").textContent = isStale ? stale : "";
}

async function refreshForever() {
  if (!document.hidden) await refresh();
  setTimeout(refreshForever, interval);
}

const interval = Number(document.body.dataset.refresh);
if (interval > 0) {
  setTimeout(refreshForever, interval);
  setInterval(sayIfStale, 1000);
}

// read puts a step's values under its chart, and takes those of any other away.
function read(step) {
  const own = step?.closest("figure").querySelector("output");
  for (const output of document.querySelectorAll("output")) {
    output.textContent = output === own ? step.textContent : "";
  }
}

for (const type of ["pointerover", "focusin"]) {
  addEventListener(type, (event) => read(event.target.closest(".steps a")));
}

addEventListener("keydown", (event) => {
  const step = event.target.closest(".steps a");
  if (!step || event.altKey || event.metaKey) return;
  const next = {
    ArrowLeft: step.previousElementSibling,
    ArrowRight: step.nextElementSibling,
    Home: step.parentNode.firstElementChild,
    End: step.parentNode.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

addEventListener("click", (event) => {
  const head = event.target.closest("th:has(button)");
  if (!head) return;
  for (const other of head.parentNode.children) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", "other");
  const cell = (row) => row.cells[head.cellIndex];
  const byRank = (a, b) => (cell(b).dataset.rank ?? 0) - (cell(a).dataset.rank ?? 0);
  const byName = (a, b) => cell(a).textContent.localeCompare(cell(b).textContent);
  const body = head.closest("table").tBodies[0];
  body.append(...[...body.rows].sort(head.matches(".number") ? byRank : byName));
});
