// The slider, the size box and the chart's marker all show one choice.
import { ranksOf } from "./size.js";

const reach = document.getElementById("reach");
const curve = JSON.parse(document.getElementById("curve").textContent);
const available = Number(reach.dataset.available);
// An audience that came without its seed is exported only up to its own size.
const limit = Number(reach.dataset.limit ?? available);
const slider = reach.querySelector("[type=range]");
const size = reach.querySelector("[name=size]");
const chart = reach.querySelector("svg");
const marker = chart.querySelector(".marker");
const percent = (share) => `${Math.round(share * 100)}%`;

function foundAt(share, key) {
  const next = curve.findIndex((point) => point.share >= share);
  const [before, after] = [curve[next - 1] ?? { share: 0, [key]: 0 }, curve[next]];
  return before[key] + ((after[key] - before[key]) * (share - before.share)) / (after.share - before.share);
}

function showNoCount() {
  reach.querySelector("[data-show=people]").textContent = "–";
  reach.querySelector("[data-show=finding]").textContent = "";
  marker.setAttribute("hidden", "");
}

function show() {
  // An empty box stands for the audience's own size.
  const ranks = ranksOf(size.value.trim() || size.defaultValue, available);
  if (!ranks || ranks.stop > limit || ranks.stop === ranks.start) return showNoCount();
  marker.removeAttribute("hidden");
  // A tier, "1-3%", is the top 3% less the top 1%.
  const above = ranks.start;
  const people = ranks.stop - above;
  const share = (above + people) / available;
  const [reached, low, high] = ["recall", "low", "high"].map((key) => foundAt(share, key));
  const recall = reached - foundAt(above / available, "recall");
  const [left, top, width, height] = ["left", "top", "width", "height"].map((key) => Number(chart.dataset[key]));
  marker.setAttribute("transform", `translate(${left + width * Math.sqrt(share)})`);
  marker.querySelector("circle").setAttribute("cy", top + height * (1 - reached));
  const total = reach.querySelector("[data-show=people]:not([data-counted])");
  if (total) total.textContent = people.toLocaleString("en");
  reach.querySelector("[data-show=finding]").textContent =
    `${total ? "They" : "With those held back, they"} hold about ${percent(recall)} of ${reach.dataset.whom}${above ? "" : ` (${percent(low)} to ${percent(high)})`}: ` +
    `${((recall * available) / people).toFixed(1)} times chance.`;
  slider.ariaValueText = size.value;
  return share;
}

function followSize() {
  const share = show();
  const gaps = curve.map((point) => Math.abs(point.share - share));
  if (share) slider.value = gaps.indexOf(Math.min(...gaps));
}

slider.max = curve.length - 1;
slider.hidden = false;
slider.addEventListener("input", () => {
  size.value = `${Number((curve[slider.value].share * 100).toFixed(1))}%`;
  show();
});
size.addEventListener("input", followSize);
followSize();

// With a control group, the button leads to the test's export, not straight to a file.
const control = reach.querySelector("[name=control]");
control?.addEventListener("input", () => {
  reach.querySelector("button").textContent = control.value ? "Start the test" : "Download";
});
