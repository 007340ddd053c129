#include "lib/provenance/source_line.h"

#include <catch2/catch_test_macros.hpp>
#include <string>

namespace onnx_fix {
namespace {

std::string traced_frame(const std::string& file, int line) {
  return "  File \"" + file + "\", line " + std::to_string(line) + ", in forward\n    y = f(x)\n";
}

TEST_CASE("the user's innermost frame wins over any package's") {
  const SourceLine frame =
      users_frame(traced_frame("train.py", 1) + traced_frame("/src/model.py", 2) +
                  traced_frame("site-packages/timm/resnet.py", 3) +
                  traced_frame("site-packages/torch/nn/linear.py", 4))
          .value();
  CHECK(frame.file == "/src/model.py");
  CHECK(frame.line == 2);
  CHECK(frame.code == "y = f(x)");
}

TEST_CASE("a package's frame wins over PyTorch's") {
  const std::string torch = traced_frame(R"(C:\py\site-packages\torch\functional.py)", 4);
  CHECK(users_frame(traced_frame("site-packages/torch_geometric/nn/pool.py", 3) + torch)
            .value()
            .line == 3);
  CHECK_FALSE(users_frame(torch));
}

TEST_CASE("a frame may lack its code") {
  const SourceLine frame =
      users_frame("File \"<stdin>\", line 7, in f\n" + traced_frame("site-packages/torch/x.py", 1))
          .value();
  CHECK(frame.line == 7);
  CHECK(frame.code.empty());
}

TEST_CASE("text that is no stack trace has no frame") {
  CHECK_FALSE(users_frame(""));
  CHECK_FALSE(users_frame("File \"a.py\", line many"));
  CHECK_FALSE(users_frame("File \"a.py\", line 99999999999999"));
}

}  // namespace
}  // namespace onnx_fix
