// A rule as the builder holds it. A node is a group, { nots, match, children }, or a row, { nots, condition }.
// `nots` counts the "not"s around it. A condition is the rule's own JSON, so whatever is not edited goes back as it came.

const CONDITION_KEYS = ["field", "bought", "category", "label", "event", "in_seed", "in_audience"];

export const kindOf = (condition) => CONDITION_KEYS.find((key) => key in condition);
export const newRow = () => ({ nots: 0, condition: {} });
export const newGroup = (match) => ({ nots: 0, match, children: [newRow()] });
export const isNegated = (node) => node.nots % 2 === 1;
export const rowsOf = (node) => (node.children ? node.children.flatMap(rowsOf) : [node]);

// Throws if the text is not a rule.
export function readRule(text) {
  const node = toNode(JSON.parse(text, keepLongIds));
  // A lone condition is shown in a group, so that others can join it.
  return node.children ? node : { nots: 0, match: "all", children: [node], isImplied: true };
}

export function writeRule(root) {
  const isLone = root.isImplied && root.children.length === 1 && !root.nots;
  return JSON.stringify(toRule(isLone ? root.children[0] : root));
}

// A number would round a product's id of 17 digits.
function keepLongIds(key, value, context) {
  const isLongId = ["bought", "item"].includes(key) && Number.isInteger(value) && !Number.isSafeInteger(value);
  return isLongId && context ? context.source : value;
}

function toNode(rule) {
  const [key, ...others] = Object.keys(rule);
  if (key === "not" && !others.length) {
    const node = toNode(rule.not);
    return { ...node, nots: node.nots + 1 };
  }
  if (["all", "any"].includes(key) && !others.length && rule[key].length) {
    return { nots: 0, match: key, children: rule[key].map(toNode) };
  }
  if (!kindOf(rule)) throw new TypeError("Neither a group nor a condition");
  return { nots: 0, condition: rule };
}

function toRule(node) {
  let rule = node.children ? { [node.match]: node.children.map(toRule) } : node.condition;
  for (let count = 0; count < node.nots; count++) rule = { not: rule };
  return rule;
}
