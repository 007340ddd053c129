#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

/// It has one fault for each of two rules whose repair is unsafe.
class TwoUnsafeRepairs : public Workspace {
 public:
  TwoUnsafeRepairs() {
    add_graph("m.onnx", R"(g (float[4] x, float[2] i, double[1,1,4] d, double[1,1,2] w)
        => (float[2] y, double[1,1,3] z) {
      y = Gather(x, i)
      z = Conv(d, w)
    })");
  }

  [[nodiscard]] ProcessResult repair(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {"m.onnx", "-o", "out.onnx", "--target", "onnxruntime"});
    return run(flags);
  }
};

}  // namespace

TEST_CASE("--unsafe-fixes allows the repairs of all rules, or of those that it names") {
  const TwoUnsafeRepairs here;

  CHECK_THAT(here.repair({}).out, !has("fixed: "));
  CHECK_THAT(here.repair({"--unsafe-fixes"}).out, has("fixed: Gather") && has("fixed: Conv"));
  CHECK_THAT(here.repair({"--unsafe-fixes=index-*"}).out,
             has("fixed: Gather") && !has("fixed: Conv"));
  CHECK(here.repair({"--unsafe-fixes=index-*,kernel-needs-narrowing"}).exit == 0);
  CHECK_THAT(here.repair({"--unsafe-fixes", "--unsafe-fixes=false"}).out, !has("fixed: "));
}

TEST_CASE("the configuration file names the rules in a list, which the command line adds to") {
  const TwoUnsafeRepairs here;
  here.write("onnx-fix.toml", "unsafe-fixes = ['kernel-*']\n");

  CHECK_THAT(here.repair({}).out, has("fixed: Conv") && !has("fixed: Gather"));
  CHECK(here.repair({"--unsafe-fixes=index-*"}).exit == 0);
}

TEST_CASE("a slip in the rules of --unsafe-fixes repairs nothing") {
  const TwoUnsafeRepairs here;

  CHECK_THAT(here.repair({"--unsafe-fixes=index-type-wrogn"}).err,
             has("Did you mean \"index-type-wrong\"?"));
  CHECK_THAT(here.repair({"--unsafe-fixes", "index-*"}).err, has("--unsafe-fixes=index-*"));
  CHECK(here.files() == std::vector<std::string>{"m.onnx"});
}

}  // namespace onnx_fix::testing
