// The controls that follow a condition's subject. Each edits one key of the condition, in place.
import { input, numberIn, phrase, select, valueList, word } from "./controls.js";
import { OPERATORS, choices, fieldOf } from "./subjects.js";
import { kindOf } from "./tree.js";

// `changed` is called after each edit, and `redraw` when the condition needs other controls.
export function controlsOf(condition, { changed, redraw }) {
  function set(key, value) {
    condition[key] = value;
    changed();
  }
  const text = (key, label, options) =>
    input(key, label, condition[key], (control) => set(key, control.value.trim() || undefined), options);
  const count = (key, label, placeholder) =>
    input(key, label, condition[key], (control) => set(key, numberIn(control)), { type: "number", min: 1, placeholder });

  // What the rule names stays on offer, even if the universe does not offer it.
  function pick(key, label, options, parse) {
    const own = String(condition[key] ?? "");
    const isOffered = !own || options.some(([value]) => String(value) === own);
    const all = isOffered ? options : [...options, [own, parse === Number ? `No. ${own}` : own]];
    return select(key, label, all, own, (value) => set(key, parse(value)));
  }
  const pickList = (key, label, lists) => pick(key, label, lists.map((list) => [list.id, list.name]), Number);

  function days(isOffered = true) {
    const isShown = (isOffered && choices.has_days) || condition.days != null;
    return isShown && phrase(word("in the last"), count("days", "In the last … days", "any"), word("days"));
  }

  switch (kindOf(condition)) {
    case "field": {
      const field = fieldOf(condition);
      return [operator(condition, field, redraw), value(condition, field, set), days(Boolean(field.has_window))];
    }
    case "bought":
      return [text("bought", "Product", { suggestions: choices.items, placeholder: "Its name or id" }), days()];
    case "category":
      return [text("category", "Category", { suggestions: choices.categories }), days()];
    case "label":
      return [text("label", "Label", { suggestions: choices.labels })];
    case "event":
      return [
        pick("event", "What they did", choices.events.map((name) => [name, name.replaceAll("_", " ")]), String),
        text("item", "Product", { suggestions: choices.items, placeholder: "Any product" }),
        phrase(word("at least"), count("at_least", "At least … times", "1"), word("times")),
        days(),
      ];
    case "in_seed":
      return [pickList("in_seed", "List", choices.seeds)];
    case "in_audience":
      return [pickList("in_audience", "Audience", choices.audiences)];
    default:
      return [];
  }
}

function operator(condition, field, redraw) {
  const titles = { ...OPERATORS[field.kind] };
  titles[condition.op] ??= OPERATORS.number[condition.op] ?? condition.op;
  return select("op", "Comparison", Object.entries(titles), condition.op, (op) => {
    condition.value = carriedOver(condition, op);
    condition.op = op;
    redraw("op");
  });
}

// A value is kept only where it means the same: an amount is no percentage, and a list is not its first value.
function carriedOver(condition, op) {
  const values = [condition.value ?? []].flat();
  if (op === "known" || op === "top" || condition.op === "top") return undefined;
  if (op === "in") return values;
  return values.length === 1 ? values[0] : undefined;
}

function value(condition, field, set) {
  const { op } = condition;
  if (op === "known") return null;
  // A chance is typed as a percentage. The rounding keeps 0.07 from showing as 7.000000000000001.
  const scale = field.unit === "chance" && op !== "top" ? 100 : 1;
  const tidy = (number) => (scale === 1 ? number : Number(number.toPrecision(12)));
  const show = (stored) => (typeof stored === "number" ? tidy(stored * scale) : stored);
  const store = (number) => number && tidy(number / scale);
  const isNumber = field.kind === "number" || op === "top";
  const suggestions = field.values;

  if (op === "in") {
    const parse = isNumber ? (text) => store(Number(text)) : String;
    const placeholder = field.kind === "date" ? "2026-01-31, 2026-02-28" : "With commas between";
    return valueList([condition.value ?? []].flat(), { suggestions, parse, show, placeholder }, (all) => set("value", all));
  }
  if (!isNumber) {
    const onInput = (control) => set("value", control.value.trim() || undefined);
    return input("value", "Value", condition.value, onInput, { type: field.kind, suggestions });
  }
  const onInput = (control) => set("value", store(numberIn(control)));
  const unit = op === "top" ? "%" : { money: choices.currency, chance: "%" }[field.unit];
  return phrase(input("value", "Value", show(condition.value), onInput, { type: "number", step: "any" }), unit && word(unit));
}
