// The slider, the size box and the chart's marker all show one choice.
// The chart may be anywhere on the page. A segment has no chart and no curve, and so no slider.
import { ranksOf } from "./size.js";

const reach = document.getElementById("reach");
const curve = JSON.parse(document.getElementById("curve")?.textContent ?? "null") ?? [];
const available = Number(reach?.dataset.available);
// An audience that came without its seed is exported only up to its own size.
const limit = Number(reach?.dataset.limit ?? available);
const slider = curve.length ? reach?.querySelector("[type=range]") : null;
const size = reach?.querySelector("[name=size]");
const chart = document.querySelector("svg[data-last-share]");
const marker = chart?.querySelector(".marker");
const percent = (share) => `${Math.round(share * 100)}%`;

function write(selector, text) {
  const element = document.querySelector(selector);
  if (element) element.textContent = text;
}

function foundAt(share, key) {
  const next = curve.findIndex((point) => point.share >= share);
  const [before, after] = [curve[next - 1] ?? { share: 0, [key]: 0 }, curve[next]];
  return before[key] + ((after[key] - before[key]) * (share - before.share)) / (after.share - before.share);
}

// It goes by the chart's own units, so the chart need not be in view.
function moveMarker(share) {
  if (!marker) return;
  const [left, top, width, height, lastShare] = ["left", "top", "width", "height", "lastShare"].map((key) => Number(chart.dataset[key]));
  // A size is rounded to whole people, which may put the axis's last share a hair past it.
  marker.toggleAttribute("hidden", share > lastShare + 1 / available);
  marker.setAttribute("transform", `translate(${left + (width * share) / lastShare})`);
  marker.querySelector("circle").setAttribute("cy", top + height * (1 - foundAt(share, "recall")));
}

function showFinding(ranks) {
  const share = ranks.stop / available;
  const [reached, low, high] = ["recall", "low", "high"].map((key) => foundAt(share, key));
  // A tier, "1-3%", is the top 3% less the top 1%.
  const recall = reached - foundAt(ranks.start / available, "recall");
  const who = document.querySelector("[data-show=people][data-counted]") ? "With those held back, they" : "They";
  const interval = ranks.start ? "" : ` (${percent(low)} to ${percent(high)})`;
  const lift = (recall * available) / (ranks.stop - ranks.start);
  write("[data-show=finding]", `${who} hold about ${percent(recall)} of ${reach.dataset.whom}${interval}: ${lift.toFixed(1)} times chance.`);
}

function showNoCount() {
  write("[data-show=people]", "–");
  write("[data-show=finding]", "");
  marker?.setAttribute("hidden", "");
}

function show() {
  // An empty box stands for the audience's own size.
  const ranks = ranksOf(size.value.trim() || size.defaultValue, available);
  if (!ranks || ranks.stop > limit || ranks.stop === ranks.start) return showNoCount();
  write("[data-show=people]:not([data-counted])", (ranks.stop - ranks.start).toLocaleString("en"));
  if (!curve.length) return;
  const share = ranks.stop / available;
  moveMarker(share);
  showFinding(ranks);
  if (slider) slider.ariaValueText = size.value;
  return share;
}

function followSize() {
  const share = show();
  const gaps = curve.map((point) => Math.abs(point.share - share));
  if (share && slider) slider.value = gaps.indexOf(Math.min(...gaps));
}

if (size && slider) {
  slider.max = curve.length - 1;
  slider.hidden = false;
  slider.addEventListener("input", () => {
    size.value = `${Number((curve[slider.value].share * 100).toFixed(1))}%`;
    show();
  });
}
if (size && available) {
  size.addEventListener("input", followSize);
  followSize();
}

// With a control group, the button leads to the test's export, not straight to a file.
const control = reach?.querySelector("[name=control]");
control?.addEventListener("input", () => {
  reach.querySelector("button").textContent = control.value ? "Start the test" : "Download";
});
