// After each choice the server reads the first rows again, and sends the form back with new totals.
const form = document.getElementById("answer");
const fields = form.querySelector("[data-fields]");
let request;

form.addEventListener("change", async (event) => {
  request?.abort();
  request = new AbortController();
  const body = new FormData(form);
  body.append("preview", "1");
  body.append("pinned", event.target.name);
  const response = await fetch(location.href, { method: "POST", body, signal: request.signal }).catch(() => null);
  const html = response?.ok && !response.redirected && (await response.text().catch(() => null));
  if (!html) return;
  const focused = document.activeElement.id;
  const opened = [...fields.querySelectorAll("details[open]")].map((details) => details.id);
  fields.innerHTML = html;
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  document.getElementById(focused)?.focus({ preventScroll: true });
});
