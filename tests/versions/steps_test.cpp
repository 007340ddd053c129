#include "passes/spec/versions/steps.h"

#include <onnx/defs/schema.h>

#include <catch2/catch_test_macros.hpp>

using onnx_fix::find_schema;
using onnx_fix::passes::versions::find_step;

// A newer ONNX fails this until its changes have been read and entered in the table.
TEST_CASE("every change of an operator is classified") {
  int steps = 0;
  for (const auto& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    const int version = schema.SinceVersion();
    if (!schema.domain().empty() || !find_schema(schema.Name(), version - 1)) continue;
    if (schema.Name() == "Scan" && version == 9) continue;  // it lost its batch axis
    CAPTURE(schema.Name(), version);
    CHECK(find_step(schema.Name(), version) != nullptr);
    ++steps;
  }
  CHECK(steps > 300);
}

TEST_CASE("a step is found by the operator's whole name") {
  CHECK(find_step("Softmax", 13) != nullptr);
  CHECK(find_step("Soft", 13) == nullptr);
  CHECK(find_step("Softmax", 14) == nullptr);
}
