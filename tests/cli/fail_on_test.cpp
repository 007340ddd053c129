#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("--fail-on warning gives exit 1 for a warning that remains, and not for a note") {
  const Workspace here;
  here.add_graph("warned.onnx", R"(
    g (float[length, 1] x) => (float[3, 1] y) <float[3, 1] positions = {0, 1, 2}> {
      y = Add(x, positions)
    })");
  here.write("noted.onnx", negative_axes_model(1));

  const auto lenient = here.run({"check", "warned.onnx"});
  CHECK(lenient.exit == 0);
  CHECK_THAT(lenient.out + lenient.err, has("`length` is dynamic, but this Add works only for 3"));
  CHECK(here.run({"check", "warned.onnx", "--fail-on", "warning"}).exit == 1);
  CHECK(here.run({"warned.onnx", "-o", "out.onnx", "--fail-on", "warning"}).exit == 1);
  CHECK(here.run({"check", "noted.onnx", "--fail-on", "warning"}).exit == 0);
}

}  // namespace onnx_fix::testing
