#include "lib/provenance/output_call.h"

#include "lib/provenance/recorded_call.h"

namespace onnx_fix::torch {

Node node_of_call(Value value) {
  const Node node = value.producer();
  return node.is("Identity") && !call_head(node) ? node.input(0).producer() : node;
}

}  // namespace onnx_fix::torch
