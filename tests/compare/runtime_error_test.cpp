#include "lib/run/runtime_error.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace onnx_fix::verify {

TEST_CASE("a runtime's error becomes a node and one readable line") {
  const auto [message, node, text] = GENERATE(table<std::string, std::string, std::string>({
      {"Non-zero status code returned while running Reshape node. Name:'view' Status Message: "
       "/src/reshape_helper.h:47 onnxruntime::ReshapeHelper::ReshapeHelper(const "
       "onnxruntime::TensorShape&, bool) input_shape_size == size was false. The input tensor "
       "cannot be reshaped.\n",
       "view", "The input tensor cannot be reshaped"},
      {"Non-zero status code returned while running If node. Name:'gate' Status Message: Non-zero "
       "status code returned while running Gather node. Name:'pick' Status Message: indices "
       "element out of data bounds, idx=7",
       "pick", "indices element out of data bounds, idx=7"},
      {"Non-zero status code returned while running MatMul node. Name:'' Status Message: "
       "matmul_helper.h:59 Compute MatMul dimension mismatch",
       "", "MatMul dimension mismatch"},
      {"/src/ops.cc:12 void onnxruntime::f(T) const [with T = float[2]] a > b was false. ", "",
       "a > b was false"},
      {"Load model from /tmp/m.onnx failed:Node (mean) Op (ReduceMean) [ShapeInferenceError] no",
       "mean", "Node (mean) Op (ReduceMean) [ShapeInferenceError] no"},
      {"", "", "the runtime gives no reason"},
  }));

  const RuntimeError error = parse_runtime_error(message);

  CHECK(error.node == node);
  CHECK(error.text == text);
}

}  // namespace onnx_fix::verify
