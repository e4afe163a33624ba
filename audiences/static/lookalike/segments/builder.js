// The segment builder's page: it joins the editor to the presets, the live count and the form.
import { LiveCount } from "./count.js";
import { Editor } from "./editor.js";
import { choices, faultOf } from "./subjects.js";
import { kindOf, newGroup, readRule, writeRule } from "./tree.js";

const form = document.getElementById("builder");
const outcome = document.getElementById("outcome");
const count = document.getElementById("count");
const editor = new Editor(document.getElementById("conditions"), update);
const liveCount = new LiveCount(form, showAnswer);
// The site's answer for the rule on the page, once it has come.
let answer = null;
// The rows that a press of Save found unfinished. A row that is still being filled in is not scolded.
let scolded = new Set();
// The rule as it was before any edit, to tell whether a preset would replace someone's work.
let unedited;

const unfinishedRows = () => editor.rows.filter((row) => faultOf(row.condition));
const keyOfValue = ({ condition }) => (kindOf(condition) === "field" ? "value" : condition.item ? "item" : kindOf(condition));

function update() {
  answer = null;
  for (const row of editor.rows) editor.mark(row, ...((scolded.has(row) && faultOf(row.condition)) || []));
  const [unfinished] = unfinishedRows();
  // Half a rule is neither counted nor sent: leaving a condition out would pick other people.
  form.elements.rule.value = unfinished ? "" : writeRule(editor.root);
  if (unfinished) {
    liveCount.cancel();
    const isBlank = editor.rows.length === 1 && !kindOf(unfinished.condition);
    const number = editor.rows.indexOf(unfinished) + 1;
    show(isBlank ? "Choose a condition to see who meets it." : `Condition ${number} is unfinished. ${faultOf(unfinished.condition)[1]}`, "quiet");
  } else {
    outcome.ariaBusy = "true";
    liveCount.ask(form.elements.rule.value);
  }
}

function show(text, style, sentence) {
  outcome.ariaBusy = null;
  count.textContent = text;
  count.className = style;
  document.getElementById("count-at-hand").textContent = style === "people" ? text : "";
  document.getElementById("sentence").textContent = sentence ? `${sentence}.` : "";
}

function showAnswer(fresh) {
  answer = fresh;
  const row = editor.rows[answer.condition];
  if (row) editor.mark(row, keyOfValue(row), answer.error);
  if (answer.error) show(row ? `Check condition ${answer.condition + 1}. ${answer.error}` : answer.error, "notice error");
  else show(answer.text, answer.people ? "people" : "notice", answer.sentence);
}

function stopUnlessWhole(event) {
  scolded = new Set(unfinishedRows());
  const [unfinished] = scolded;
  const refused = editor.rows[answer?.condition];
  if (unfinished) {
    update();
    editor.focus(unfinished, faultOf(unfinished.condition)[0]);
  } else if (refused) editor.focus(refused, keyOfValue(refused));
  else if (answer?.error || answer?.people === null) outcome.focus();
  else return;
  event.preventDefault();
}

function open(root) {
  unedited = writeRule(root);
  editor.open(root);
}

function usePreset(name) {
  const isEdited = writeRule(editor.root) !== unedited;
  if (isEdited && !confirm("Replace your conditions with this preset?")) return;
  open(readRule(JSON.stringify(choices.presets[name].rule)));
}

function firstRule() {
  try {
    if (form.elements.rule.value) return readRule(form.elements.rule.value);
  } catch {
    document.getElementById("unreadable").hidden = false;
  }
  return newGroup("all");
}

form.addEventListener("submit", stopUnlessWhole);
for (const button of form.querySelectorAll("[data-preset]")) button.onclick = () => usePreset(button.dataset.preset);
open(firstRule());
