// Asks the site how many people meet a rule, once typing has paused. Only the latest rule's answer is passed on.

const PAUSE_MS = 250;

export class LiveCount {
  #timer;
  #request;

  constructor(form, onAnswer) {
    this.form = form;
    this.onAnswer = onAnswer;
  }

  cancel() {
    clearTimeout(this.#timer);
    this.#request?.abort();
  }

  ask(rule) {
    this.cancel();
    this.#timer = setTimeout(() => this.#send(rule), PAUSE_MS);
  }

  async #send(rule) {
    this.#request = new AbortController();
    const { signal } = this.#request;
    const body = new URLSearchParams({ rule, csrfmiddlewaretoken: this.form.elements.csrfmiddlewaretoken.value });
    const answer = await fetch(this.form.dataset.countUrl, { method: "POST", body, signal })
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    if (!signal.aborted) this.onAnswer(answer ?? { text: "The count could not be fetched. You can still try to save." });
  }
}
