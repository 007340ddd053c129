// The form, and the run that each change of it starts.

import { chosenFiles, droppedFiles, isModel, sizeText } from "./files.js";
import { problemView, reportView, visible } from "./report.js";

// The repaired file is held in memory three times over before it is saved. External data is not.
const LARGEST_MODEL = 1e9;

// Each step that onnx-fix logs as done, with the share of the work so far and what comes next.
const STEPS = {
  start: [0.1, "Reading the model…"],
  load: [0.25, "Inferring types and shapes…"],
  index: [0.4, "Running the rules…"],
  "rules and validation": [0.8, "Writing the repaired model…"],
  write: [0.95, "Preparing the download…"],
};

const ui = new Proxy({}, { get: (_, id) => document.getElementById(id) });
let files = new Map();
let worker = null;
let url = null;

// Double quotes work in every shell, but leave some characters their power.
function quoted(word) {
  if (/^[\w@+=:,./-]+$/.test(word)) return word;
  return /["$`\\!%]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}

function wordsOf(text) {
  const words = text.match(/(?:[^\s"']|"[^"]*"|'[^']*')+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function stop(status = "") {
  worker?.terminate();
  worker = null;
  if (document.activeElement === ui.cancel) ui.repair.focus();
  ui.working.hidden = true;
  ui.status.textContent = status;
}

function show(view) {
  stop();
  ui.result.replaceChildren(...view);
  // Whoever is still choosing a target or typing keeps their place, and hears the verdict.
  const heading = ui.result.querySelector("h2");
  if (document.activeElement.matches("select, input")) ui.status.textContent = heading.textContent;
  else heading.focus();
}

function outputFor(path) {
  let output = `${path.replace(/\.onnx$/i, "")}.fixed.onnx`;
  while (files.has(output)) output = output.replace(/onnx$/, "fixed.onnx");
  return output;
}

function repair() {
  stop();
  ui.result.replaceChildren();
  URL.revokeObjectURL(url);
  const path = ui.model.value;
  const output = outputFor(path);
  // With "./" in front, no file name reads as a flag or a command.
  const asPath = (name) => (/^\w.*\./.test(name) ? name : `./${name}`);
  const target = ui.target.value ? ["--target", ui.target.value] : [];
  const words = [asPath(path), "-o", asPath(output), ...target, ...wordsOf(ui.flags.value)];
  const command = ["onnx-fix", ...words].map(quoted).join(" ");
  const { size } = files.get(path);
  if (size > LARGEST_MODEL) {
    const reason = `The file has ${sizeText(size)}, and this page takes up to ${sizeText(LARGEST_MODEL)}.`;
    return show(problemView("This model is too large for a browser.", `${reason} Install onnx-fix, and run:`, command));
  }

  const fail = (cause) =>
    show(problemView("The browser could not finish.", `It stopped with "${cause}". Install onnx-fix, and run:`, command));
  const finish = ({ refusal, failure, report, repaired }) => {
    if (failure) return fail(failure);
    if (refusal !== undefined) return show(problemView("These flags cannot be used.", refusal));
    if (report.error?.startsWith("out of memory")) return fail("out of memory");
    if (/^data file .* is missing/.test(report.error))
      return show(problemView("The model's external data is missing.", `${report.error.replace(/ \([^)]*\)\. It holds.*/, "")}. Drop that file too, or the folder that holds both.`));
    if (report.error) return show(problemView("The model was not repaired.", `${path}: ${report.error}`));
    url = URL.createObjectURL(repaired);
    const hasData = [...files.keys()].some((other) => !isModel(other));
    show(reportView(report, { url, name: output.split("/").at(-1), hasData, command }));
  };
  const advance = ([share, status]) => {
    ui.progress.value = share;
    ui.status.textContent = status;
  };
  ui.working.hidden = false;
  advance([0.02, "Loading onnx-fix…"]);
  worker = new Worker("worker.js");
  worker.onerror = (event) => fail(event.message ?? "its files did not load");
  worker.onmessage = ({ data }) => {
    if (!data.step) finish(data);
    else if (data.step in STEPS) advance(STEPS[data.step]);
  };
  worker.postMessage({ files, words, output });
}

// A new model replaces all the files, so that it never meets another model's data. Other files join.
function take(added) {
  if (added.size === 0) return;
  const hasModel = (some) => [...some.keys()].some(isModel);
  const replaces = hasModel(added) && hasModel(files);
  const earlier = replaces ? null : ui.model.value;
  files = replaces ? added : new Map([...files, ...added]);
  const paths = [...files.keys()].sort();
  // A file that comes alone may be a model under any name.
  const models = hasModel(files) ? paths.filter(isModel) : added.size === 1 ? [...added.keys()] : [];
  ui.model.replaceChildren(...models.map((path) => new Option(visible(path), path, false, path === earlier)));
  ui["model-choice"].hidden = models.length < 2;
  const named = paths.slice(0, 4).map((path) => `${visible(path)} (${sizeText(files.get(path).size)})`);
  ui.chosen.textContent = named.join(", ") + (paths.length > named.length ? ` and ${paths.length - named.length} more` : "");
  ui.chosen.hidden = false;
  ui.repair.disabled = models.length === 0;
  if (models.length) repair();
  else show(problemView("There is no model among these files.", "Drop a file whose name ends in .onnx."));
}

for (const id of ["files", "folder"]) {
  ui[`choose-${id}`].onclick = () => ui[id].click();
  ui[id].onchange = () => {
    take(chosenFiles(ui[id]));
    ui[id].value = "";
  };
}
// The whole window takes a drop, since a near miss would otherwise leave the page.
ondragover = (event) => {
  event.preventDefault();
  ui.drop.classList.add("over");
};
ondragleave = () => ui.drop.classList.remove("over");
ondrop = (event) => {
  event.preventDefault();
  ondragleave();
  droppedFiles(event.dataTransfer).then(take, (error) => show(problemView("The files could not be read.", error.message)));
};
ui.form.onsubmit = ui.target.onchange = ui.model.onchange = (event) => {
  event.preventDefault();
  if (ui.model.value) repair();
};
ui.cancel.onclick = () => stop("Cancelled.");
stop();
