#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("--fail-on warning gives exit 1 for a warning that remains, and not for a note") {
  const Workspace here;
  here.add_graph("warned.onnx", R"(
    g (float[batch, 2, 2] x) => (float[?, ?, ?] y) <int64[3] shape = {1, 2, -1}> {
      y = Reshape(x, shape)
    })");
  here.write("noted.onnx", negative_axes_model(1));

  const auto lenient = here.run({"check", "warned.onnx"});
  CHECK(lenient.exit == 0);
  CHECK_THAT(lenient.out + lenient.err, has("`batch` is dynamic, but this Reshape turns"));
  CHECK(here.run({"check", "warned.onnx", "--fail-on", "warning"}).exit == 1);
  CHECK(here.run({"warned.onnx", "-o", "out.onnx", "--fail-on", "warning"}).exit == 1);
  CHECK(here.run({"check", "noted.onnx", "--fail-on", "warning"}).exit == 0);
}

}  // namespace onnx_fix::testing
