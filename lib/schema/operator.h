#pragma once

#include <string_view>

#include "lib/schema/schema.h"

namespace onnx {
class OpSchema;
}

namespace onnx_fix {

/// What all nodes of one domain, operator and opset share.
struct Operator {
  const onnx::OpSchema* onnx_schema = nullptr;
  const Schema* schema = nullptr;
};

Operator find_operator(std::string_view op, int opset, std::string_view domain);

inline bool is_default_domain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

}  // namespace onnx_fix
