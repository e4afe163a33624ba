// The builder's form controls. Users' text only ever goes in as text.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const word = (text) => element("span", { className: "word" }, text);
// Controls and words that stay on one line.
export const phrase = (...parts) => element("span", { className: "phrase" }, parts);
export const button = (text, onclick, properties = {}) => element("button", { type: "button", onclick, ...properties }, text);

// Each option is [value, title], with a heading as a third where they are grouped.
export function select(key, label, options, value, onChange) {
  const control = element("select", { ariaLabel: label, onchange: () => onChange(control.value) });
  control.dataset.key = key;
  if (value === "") control.append(element("option", { value: "", disabled: true }, "Choose…"));
  const groups = new Map();
  for (const [optionValue, title, heading] of options) {
    if (heading && !groups.has(heading)) groups.set(heading, control.appendChild(element("optgroup", { label: heading })));
    (groups.get(heading) ?? control).append(new Option(title, optionValue));
  }
  control.value = value;
  return control;
}

export function input(key, label, value, onInput, { suggestions, ...properties } = {}) {
  const control = element("input", { type: "text", ariaLabel: label, autocomplete: "off", maxLength: 300, ...properties });
  control.dataset.key = key;
  control.value = value ?? "";
  control.oninput = (event) => onInput(control, event);
  if (suggestions?.length) control.setAttribute("list", datalistOf(suggestions));
  return control;
}

// What is typed there: undefined for nothing, and NaN for what is no number.
export function numberIn(control) {
  return control.value === "" && !control.validity.badInput ? undefined : control.valueAsNumber;
}

const datalists = new Map();

function datalistOf(suggestions) {
  if (!datalists.has(suggestions)) {
    const id = `suggestions-${datalists.size}`;
    document.body.append(element("datalist", { id }, suggestions.map((value) => element("option", { value }))));
    datalists.set(suggestions, id);
  }
  return datalists.get(suggestions);
}

// Several values. What is still in the box counts too, so that none is lost for want of an Enter.
export function valueList(values, { suggestions = [], parse, show, placeholder }, onChange) {
  let kept = values;
  const chips = element("span", { className: "chips" });
  const box = input("value", "Values", "", onInput, { suggestions, placeholder, maxLength: 100_000 });

  function typed() {
    const parts = suggestions.includes(box.value) ? [box.value] : box.value.split(",");
    return parts.map((part) => part.trim()).filter(Boolean).map(parse);
  }
  function onInput(_, event) {
    const isPicked = event.inputType === "insertReplacementText";
    if (isPicked) keep([...kept, ...typed()], "");
    else onChange([...kept, ...typed()]);
  }
  function keep(values, text) {
    kept = [...new Set(values)];
    box.value = text;
    drawChips();
    onChange([...kept, ...typed()]);
  }
  function drawChips() {
    const remove = (value) => {
      keep(kept.filter((other) => other !== value), box.value);
      box.focus();
    };
    const chip = (value) => button(`${show(value)} ×`, () => remove(value), { className: "chip", ariaLabel: `Remove ${show(value)}` });
    chips.replaceChildren(...kept.map(chip));
  }

  box.onkeydown = (event) => {
    if (event.key === "Enter" && !typed().some(Number.isNaN)) keep([...kept, ...typed()], "");
  };
  // A column from a spreadsheet, whose line breaks the box would drop.
  box.onpaste = (event) => {
    const lines = event.clipboardData.getData("text").split("\n").map((line) => line.trim()).filter(Boolean);
    if (lines.length < 2) return;
    event.preventDefault();
    keep([...kept, ...lines.map(parse)], box.value);
  };
  drawChips();
  return element("span", { className: "values" }, box, chips);
}
