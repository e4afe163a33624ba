// In any <svg class="chart">, a mark's data-tip shows on hover, on touch and from the keyboard.
// Listeners are on the document, and marks are measured when asked for, so a chart may arrive late or start folded away.
const CHART = "svg.chart:has([data-tip])";
const GAP = 8;
const PAGE = 10;

function addToPage(properties) {
  return document.body.appendChild(Object.assign(document.createElement("div"), properties));
}

const tip = addToPage({ className: "chart-tip", hidden: true, ariaHidden: "true" });
const spoken = addToPage({ className: "hidden" });
spoken.setAttribute("aria-live", "polite");
const hint = addToPage({ id: "chart-keys", hidden: true, textContent: "Use the arrow keys to read its values." });
let current = null;

const marksOf = (chart) => [...chart.querySelectorAll("[data-tip]")];
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function hide() {
  current?.classList.remove("tipped");
  current = null;
  tip.hidden = true;
}

function show(mark) {
  if (mark === current) return;
  hide();
  current = mark;
  mark.classList.add("tipped");
  tip.textContent = mark.dataset.tip;
  tip.hidden = false;
  const box = mark.getBoundingClientRect();
  const centred = box.left + (box.width - tip.offsetWidth) / 2;
  const left = clamp(centred, GAP, document.documentElement.clientWidth - tip.offsetWidth - GAP);
  const top = Math.max(GAP, box.top - tip.offsetHeight - GAP);
  tip.style.left = `${left + scrollX}px`;
  tip.style.top = `${top + scrollY}px`;
}

function announce(mark) {
  mark.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  show(mark);
  spoken.textContent = mark.dataset.tip;
}

// By the distance to a mark's box, so that a tall bar is as easy to reach as a dot. Its middle breaks a tie.
function nearest(chart, x, y) {
  const marks = marksOf(chart);
  const distances = marks.map((mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    const toEdge = Math.hypot(x - clamp(x, left, right), y - clamp(y, top, bottom));
    const toMiddle = Math.hypot(x - (left + right) / 2, y - (top + bottom) / 2);
    return toEdge + toMiddle / 1000;
  });
  return marks[distances.indexOf(Math.min(...distances))];
}

function followPointer(event) {
  const chart = event.target.closest?.(CHART);
  if (chart) show(nearest(chart, event.clientX, event.clientY));
  else if (!current?.closest(CHART)?.matches(":focus-visible")) hide();
}

function followKey(event) {
  if (event.key === "Escape") return hide();
  if (!event.target.matches?.(CHART) || event.altKey || event.ctrlKey || event.metaKey) return;
  const marks = marksOf(event.target);
  const at = marks.indexOf(current);
  const last = marks.length - 1;
  const moves = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, PageDown: at + PAGE, PageUp: at - PAGE, Home: 0, End: last };
  if (!(event.key in moves)) return;
  event.preventDefault();
  announce(marks[clamp(moves[event.key], 0, last)]);
}

function addTabStops() {
  if (current && !current.isConnected) hide();
  for (const chart of document.querySelectorAll(`${CHART}:not([aria-roledescription], [aria-hidden=true])`)) {
    chart.setAttribute("tabindex", "0");
    // With any other role, a screen reader would keep the arrow keys for itself.
    chart.setAttribute("role", "application");
    chart.setAttribute("aria-roledescription", "chart");
    chart.setAttribute("aria-describedby", `${chart.getAttribute("aria-describedby") ?? ""} ${hint.id}`.trim());
  }
}

document.addEventListener("pointermove", followPointer);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("keydown", followKey);
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(`${CHART}:focus-visible`)) announce(marksOf(target)[0]);
});
document.addEventListener("focusout", ({ target }) => {
  if (target.contains(current)) hide();
});
// The tip would be left where its mark no longer is.
document.addEventListener("toggle", ({ target }) => target.open || hide(), true);
addEventListener("resize", hide);
new MutationObserver(addTabStops).observe(document.body, { childList: true, subtree: true });
addTabStops();
