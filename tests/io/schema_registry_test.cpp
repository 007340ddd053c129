#include "lib/schema/schema_registry.h"

#include <onnx/defs/schema.h>

#include <catch2/catch_test_macros.hpp>

namespace onnx_fix::testing {

TEST_CASE("the registry that builds schemas on demand finds the ones that ONNX's finds") {
  for (const onnx::OpSchema& newest : onnx::OpSchemaRegistry::get_all_schemas()) {
    for (const std::string& domain : {newest.domain(), std::string("custom")}) {
      for (int opset = 0; opset <= newest.SinceVersion() + 1; ++opset) {
        CAPTURE(newest.Name(), domain, opset);
        const auto* ours = schema_registry().GetSchema(newest.Name(), opset, domain);
        const auto* theirs = onnx::OpSchemaRegistry::Schema(newest.Name(), opset, domain);
        REQUIRE((ours == nullptr) == (theirs == nullptr));
        if (ours == nullptr) continue;
        REQUIRE(ours->SinceVersion() == theirs->SinceVersion());
        REQUIRE(ours->min_input() == theirs->min_input());
        REQUIRE(ours->HasFunction() == theirs->HasFunction());
      }
    }
  }
}

}  // namespace onnx_fix::testing
