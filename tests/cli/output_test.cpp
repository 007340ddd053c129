#include <catch2/generators/catch_generators.hpp>
#include <string>
#include <vector>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("binary is not written under a name that ONNX reads as text") {
  const std::string output = GENERATE("out.onnxtxt", "out.textproto", "out.json");
  const Workspace here;
  here.write("m.onnx", clean_model());

  const auto result = here.run({"m.onnx", "-o", output});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("as text"));
  CHECK(here.files() == std::vector<std::string>{"m.onnx"});
}

}  // namespace onnx_fix::testing
