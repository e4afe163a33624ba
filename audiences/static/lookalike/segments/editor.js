// Draws a rule's groups and rows, and keeps the focus in place as they are added and removed.
import { controlsOf } from "./condition.js";
import { button, element, select, word } from "./controls.js";
import { blankCondition, choices, subjectOf, subjectsFor } from "./subjects.js";
import { isNegated, newGroup, newRow, rowsOf } from "./tree.js";

const MATCHES = [["all", "all"], ["any", "any"], ["not any", "none"], ["not all", "not all"]];

export class Editor {
  #elements = new Map();

  constructor(container, onChange) {
    this.container = container;
    this.onChange = onChange;
    // Enter, which picks a suggestion or adds a value, must not save the segment.
    container.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.matches("input, select")) event.preventDefault();
    });
  }

  open(root) {
    this.root = root;
    this.#draw();
  }

  focus(node, key) {
    const drawn = this.#elements.get(node);
    (drawn.querySelector(`:scope > * > [data-key="${key}"]`) ?? drawn.querySelector(`[data-key="${key}"]`))?.focus();
  }

  // Shows a message under a row, and ties it to the control with this key. With no message, it clears the row's.
  mark(row, key, message = "") {
    const drawn = this.#elements.get(row);
    const fault = drawn.querySelector(".fault");
    fault.textContent = message;
    for (const control of drawn.querySelectorAll("[data-key]")) {
      const isAtFault = Boolean(message) && control.dataset.key === key;
      control.ariaInvalid = isAtFault ? "true" : null;
      if (isAtFault) control.setAttribute("aria-describedby", fault.id);
      else control.removeAttribute("aria-describedby");
    }
  }

  #draw(focused, key) {
    this.#elements.clear();
    this.rows = rowsOf(this.root);
    this.container.replaceChildren(this.#group(this.root, [], 1));
    if (focused) this.focus(focused, key);
    this.onChange();
  }

  // `parents` runs from the root down to the node's own group.
  #group(group, parents, depth) {
    const inside = [...parents, group];
    const isFull = this.rows.length >= choices.limits.conditions;
    const add = (node) => {
      group.children.push(node);
      this.#draw(rowsOf(node)[0], "subject");
    };
    const addRow = button("Add a condition", () => add(newRow()), { className: "button", disabled: isFull });
    addRow.dataset.key = "add";
    const other = group.match === "all" ? "any" : "all";
    const addGroup = button("Add a group", () => add(newGroup(other)), { className: "button", disabled: isFull });
    const match = select("match", "How many must be true", MATCHES, (isNegated(group) ? "not " : "") + group.match, (value) => {
      group.nots = value.startsWith("not ") ? 1 : 0;
      group.match = value.replace("not ", "");
      this.#draw(group, "match");
    });
    const drawn = element(
      "div",
      { className: "group", role: "group", ariaLabel: parents.length ? "Group of conditions" : "All conditions" },
      element(
        "div",
        { className: "heading" },
        word(parents.length ? "Meet" : "People who meet"),
        match,
        word("of these"),
        parents.length > 0 && this.#remover(group, parents, "Remove this group"),
      ),
      group.children.map((child) => (child.children ? this.#group(child, inside, depth + 1) : this.#row(child, inside))),
      element(
        "div",
        { className: "actions" },
        addRow,
        depth < choices.limits.depth && addGroup,
        isFull && word(`A segment may have up to ${choices.limits.conditions} conditions.`),
      ),
    );
    this.#elements.set(group, drawn);
    return drawn;
  }

  #row(row, parents) {
    const number = this.rows.indexOf(row) + 1;
    const not = element("input", { type: "checkbox", checked: isNegated(row) });
    not.onchange = () => {
      row.nots = not.checked ? 1 : 0;
      this.onChange();
    };
    const subject = select("subject", "Condition", subjectsFor(row.condition), subjectOf(row.condition), (value) => {
      row.condition = blankCondition(value);
      this.#draw(row, "subject");
    });
    const controls = controlsOf(row.condition, { changed: this.onChange, redraw: (key) => this.#draw(row, key) });
    const drawn = element(
      "div",
      { className: "condition", role: "group", ariaLabel: `Condition ${number}` },
      element("div", { className: "controls" }, element("label", { className: "not" }, not, "Not"), subject, controls),
      this.#remover(row, parents, `Remove condition ${number}`),
      element("p", { className: "fault", id: `fault-${number}` }),
    );
    this.#elements.set(row, drawn);
    return drawn;
  }

  #remover(node, parents, label) {
    return button("×", () => this.#remove(node, parents), { className: "remove", ariaLabel: label, title: label });
  }

  // A group goes with its last row, and the root gets a blank one, so that no group is ever empty.
  #remove(node, parents) {
    const group = parents.at(-1);
    group.children = group.children.filter((child) => child !== node);
    if (!group.children.length && parents.length > 1) return this.#remove(group, parents.slice(0, -1));
    if (!group.children.length) group.children.push(newRow());
    this.#draw(group, "add");
  }
}
