#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("bash completes commands, flags, values and models") {
  if (is_emulated()) SKIP("qemu would take bash for a program of its own processor");
  const Workspace here;
  here.write("complete.bash", here.run({"completions", "bash"}).out);
  here.write("model.onnx", "");
  here.write("model.py", "");
  const auto offers = [&](const std::string& words) {
    const std::string script = "source complete.bash; COMP_WORDS=(onnx-fix " + words +
                               "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _onnx_fix; "
                               "echo \"${COMPREPLY[*]}\"";
    return run_program({"/usr/bin/env", "bash", "-c", script}, {.folder = here.path()}).out;
  };

  CHECK(offers("ch") == "check\n");
  CHECK(offers("check mod") == "model.onnx\n");
  CHECK(offers("--in-") == "--in-place\n");
  CHECK(offers("check --in-") == "\n");
  CHECK(offers("--target ten") == "tensorrt\n");
  CHECK(offers("--output-format = sa") == "sarif\n");
  CHECK(offers("--ignore axis-negative,scatter-mean-dr") == "axis-negative,scatter-mean-dropped\n");
  CHECK(offers("rule scatter-mean-dr") == "scatter-mean-dropped\n");
}

}  // namespace onnx_fix::testing
