// Turns what the user drops or chooses into a map from relative paths to files.

export const isModel = (path) => /\.onnx$/i.test(path);

const isHidden = (path) => path.split("/").some((name) => name.startsWith("."));

export function chosenFiles(input) {
  const pairs = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
  return new Map(pairs.filter(([path, file]) => !file.webkitRelativePath || !isHidden(path)));
}

async function addEntry(entry, files) {
  if (entry.isFile) {
    files.set(entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail)));
    return;
  }
  const reader = entry.createReader();
  // A folder's entries come in batches, of which the last is empty.
  for (let batch; (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const inner of batch) if (!isHidden(inner.name)) await addEntry(inner, files);
  }
}

export async function droppedFiles(transfer) {
  const files = new Map();
  // The browser empties the list at the first await.
  const items = [...transfer.items].filter((item) => item.kind === "file");
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await addEntry(entry, files);
    else files.set(file.name, file);
  }
  return files;
}

export function sizeText(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}
