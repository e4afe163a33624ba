// The money card follows the chosen size, and marks the best one on the slider.
const card = document.getElementById("money");
const figures = card.querySelector("[data-figures]");
const campaign = card.querySelector("form");
const reach = document.getElementById("reach");
const size = reach.querySelector("[name=size]");
const mark = reach.querySelector(".best-size");
// A segment has no curve, and so no slider.
const curve = mark && JSON.parse(document.getElementById("curve").textContent);
let timer;
let request;

async function update() {
  request?.abort();
  request = new AbortController();
  const query = new URLSearchParams(campaign ? new FormData(campaign) : {});
  query.set("size", size.value);
  const response = await fetch(`${card.dataset.url}?${query}`, { signal: request.signal }).catch(() => null);
  if (!response?.ok || response.redirected) return;
  figures.innerHTML = await response.text();
  if (mark) markBestSize(Number(figures.querySelector("[data-best-share]")?.dataset.bestShare));
}

// The slider's steps are the points of the curve.
function markBestSize(share) {
  const step = curve.findIndex((point) => point.share >= share);
  mark.hidden = !share;
  mark.style.setProperty("--at", step / (curve.length - 1));
}

function updateSoon() {
  clearTimeout(timer);
  timer = setTimeout(update, 120);
}

reach.addEventListener("input", updateSoon);
campaign?.addEventListener("input", updateSoon);
campaign?.test?.addEventListener("input", () => (campaign.lift.disabled = Boolean(campaign.test.value)));
campaign?.addEventListener("submit", (event) => event.preventDefault());
figures.addEventListener("click", (event) => {
  if (!event.target.dataset.size) return;
  size.value = event.target.dataset.size;
  size.dispatchEvent(new Event("input", { bubbles: true }));
});
