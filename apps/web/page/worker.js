// Runs onnx-fix once, off the page's thread. The page starts a new worker for each run.

importScripts("onnx-fix.js");

const FOLDER = "/model";

// The user's files stay on their disk, and are read in pieces as onnx-fix asks for them. They stand
// in a folder that can be written, so that the output shares their external data.
function addFile({ FS, WORKERFS }, path, file) {
  const slash = path.lastIndexOf("/");
  const folder = `${FOLDER}/${path.slice(0, slash + 1)}`;
  FS.mkdirTree(folder);
  WORKERFS.createNode(FS.lookupPath(folder).node, path.slice(slash + 1), WORKERFS.FILE_MODE, 0, file);
}

async function repair({ files, words, output }) {
  const printed = [];
  const logged = [];
  const program = await createOnnxFix({
    print: (line) => printed.push(line),
    printErr(line) {
      const step = line.match(/^onnx-fix: debug: .* ms {2}(\S.*)$/);
      if (step) postMessage({ step: step[1] });
      else if (!line.startsWith("onnx-fix: debug: ")) logged.push(line.replace(/^onnx-fix: \w+: /, ""));
    },
  });
  postMessage({ step: "start" });
  const { FS, WORKERFS } = program;
  WORKERFS.reader = new FileReaderSync();
  for (const [path, file] of files) addFile(program, path, file);
  FS.chdir(FOLDER);
  program.callMain(["--verbose", "--output-format=json", "--color=never", ...words]);
  if (!printed[0]?.startsWith("{")) return { refusal: logged.join("\n") };
  const report = JSON.parse(printed.join("\n")).files[0];
  return { report, repaired: report.output && new Blob([FS.readFile(output)]) };
}

onmessage = ({ data }) =>
  repair(data).then(postMessage, (error) => postMessage({ failure: String(error?.message ?? error) }));
