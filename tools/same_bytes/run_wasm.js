// Runs the page's WebAssembly as a command. usage: node run_wasm.js MODULE FOLDER ARGUMENTS...
// It sees only that folder, and works in it.

const [modulePath, folder, ...words] = process.argv.slice(2);

require(modulePath)().then(({ FS, callMain }) => {
  FS.mkdir("/work");
  FS.mount(FS.filesystems.NODEFS, { root: folder }, "/work");
  FS.chdir("/work");
  process.exitCode = callMain(words);
});
