#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/tensor/attribute.h"

namespace onnx_fix {

/// An operator's definition at one opset, free of ONNX's headers.
struct Schema {
  struct Formal {
    std::string name;
    std::string type_parameter;  // "T", or a fixed type such as "tensor(int64)"
    std::vector<DType> dtypes;   // the tensor types that it takes
    bool optional = false;
    bool variadic = false;
    bool homogeneous = true;
    [[nodiscard]] bool allows(DType dtype) const;
  };
  struct Attribute {
    std::string name;
    bool required = false;
    std::optional<AttrValue> default_value;
  };

  int since_version = 0;
  bool deprecated = false;
  std::vector<Formal> inputs;
  std::vector<Formal> outputs;
  std::vector<Attribute> attributes;

  /// The formal parameter at a position, which may be in a variadic tail. Null past the end.
  [[nodiscard]] const Formal* input(std::size_t position) const;
  [[nodiscard]] const Formal* output(std::size_t position) const;
  [[nodiscard]] std::optional<std::size_t> input_position(std::string_view name) const;
  [[nodiscard]] const Attribute* attribute(std::string_view name) const;
};

/// Null where ONNX defines no such operator at that opset. The result lives as long as the process.
const Schema* find_schema(std::string_view op, int opset, std::string_view domain = "");
/// Every operator that ONNX defines, in any domain and opset.
std::vector<std::string_view> operator_names();
/// The newest version of a domain that ONNX defines; empty for a custom domain.
std::optional<int> newest_opset(std::string_view domain = "");

}  // namespace onnx_fix
