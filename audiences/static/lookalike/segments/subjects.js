// What a condition can be about in this universe, how each is compared, and what a condition still lacks.
import { kindOf } from "./tree.js";

export const choices = JSON.parse(document.getElementById("choices").textContent);

const SHARED = { in: "is one of", known: "is known" };
export const OPERATORS = {
  number: { ">": "is more than", ">=": "is at least", "<": "is less than", "<=": "is at most", "=": "is", "!=": "is not", top: "is in the top", ...SHARED },
  date: { ">": "is after", ">=": "is on or after", "<": "is before", "<=": "is on or before", "=": "is on", "!=": "is not on", ...SHARED },
  text: { "=": "is", "!=": "is not", contains: "contains", ...SHARED },
};

const figures = choices.figures.map((figure) => ({ ...figure, kind: figure.unit === "date" ? "date" : "number" }));
const sells = figures.length > 0;
// By the key of each kind of condition other than a field: its title, its heading, and whether there is data for it.
const KINDS = {
  bought: ["Bought a product", "What they did", sells && choices.items.length],
  category: ["Bought from a category", "What they did", sells && choices.categories.length],
  event: ["Did something", "What they did", choices.events.length],
  label: ["Has a label", "Who they are", choices.labels.length],
  in_seed: ["Is on a list", "Lists and audiences", choices.seeds.length],
  in_audience: ["Is in an audience", "Lists and audiences", choices.audiences.length],
};
const FIELD = "field:";

export function subjectOf(condition) {
  const kind = kindOf(condition) ?? "";
  return kind === "field" ? FIELD + condition.field : kind;
}

// Each is [value, title, heading]. The condition's own subject is always among them.
export function subjectsFor(condition) {
  const own = subjectOf(condition);
  const kinds = Object.entries(KINDS)
    .filter(([key, [, , hasData]]) => hasData || key === own)
    .map(([key, [title, heading]]) => [key, title, heading]);
  const fields = (list, heading) => list.map((about) => [FIELD + about.field, about.title, heading]);
  const subjects = [...fields(figures, "Orders and spend"), ...kinds, ...fields(choices.columns, "Who they are")];
  if (own && !subjects.some(([value]) => value === own)) subjects.push([own, condition.field, "Who they are"]);
  return subjects;
}

// A rule from elsewhere may name a field that is not offered. Its value then tells what kind it is.
export function fieldOf(condition) {
  const offered = [...figures, ...choices.columns].find((about) => about.field === condition.field);
  return offered ?? { kind: typeof [condition.value].flat()[0] === "number" ? "number" : "text" };
}

export function blankCondition(subject) {
  if (!subject.startsWith(FIELD)) return { [subject]: undefined };
  const field = subject.slice(FIELD.length);
  return { field, op: fieldOf({ field }).kind === "text" ? "=" : ">" };
}

const isCount = (number, most) => number == null || (Number.isInteger(number) && number >= 1 && number <= most);
const MISSING = {
  bought: "Name a product.",
  category: "Name a category.",
  event: "Choose what they did.",
  label: "Name a label.",
  in_seed: "Choose a list.",
  in_audience: "Choose an audience.",
};

// The key of the control to put right and a message, or nothing for a whole condition.
export function faultOf(condition) {
  const kind = kindOf(condition);
  if (!kind) return ["subject", "Choose a condition, or remove this one."];
  if (condition[kind] === undefined) return [kind, MISSING[kind]];
  const message = kind === "field" && faultOfValue(condition);
  if (message) return ["value", message];
  if (!isCount(condition.at_least, 1e6)) return ["at_least", "Give a whole number of times, from 1 to a million."];
  if (!isCount(condition.days, 36500)) return ["days", "Give a whole number of days, from 1 to 36,500, or leave it empty."];
}

function faultOfValue(condition) {
  const { op, value } = condition;
  if (op === "known") return;
  const values = [value ?? []].flat();
  if (!values.length) return "Give a value.";
  if (values.some(Number.isNaN)) return "Give a number, such as 500.";
  if (values.length > choices.limits.values) return `Give up to ${choices.limits.values.toLocaleString("en")} values.`;
  if (op === "top" && !(value > 0 && value <= 100)) return "Give a percentage, above 0 and up to 100.";
}
