#include "lib/provenance/source_addends.h"

#include <catch2/catch_test_macros.hpp>
#include <vector>

namespace onnx_fix {
namespace {

using Addends = std::vector<Addend>;

TEST_CASE("an addend comes with what reads its sum") {
  CHECK(literal_addends("x / (f(x, 1) + 1e-8)") == Addends{{1e-8, "/", ""}});
  CHECK(literal_addends("return (1.5E-9+a)/b") == Addends{{1.5e-9, "return", "/"}});
  CHECK(literal_addends("torch.log(p + 1e-9) / n") == Addends{{1e-9, "log", ""}});
  CHECK(literal_addends("x / (v + 1e-9).sqrt()") == Addends{{1e-9, "", "sqrt"}});
  CHECK(literal_addends("x / (v + 1e-9) ** 0.5") == Addends{{1e-9, "", "**"}});
}

TEST_CASE("a number that is no term of a bracketed sum is no addend") {
  for (const char* code : {"(a + 1e-8 * b)", "(a * 1e-8)", "(a + eps1e)", "a + 1e-8)", "(a + 1e-8",
                           "y  # (a + 1e-8)", "(a + inf)", "()", ""}) {
    CHECK(literal_addends(code).empty());
  }
}

}  // namespace
}  // namespace onnx_fix
