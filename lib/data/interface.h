#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/tensor/type.h"

namespace onnx {
class ModelProto;
}

namespace onnx_fix::verify {

/// An input or output of the main graph, as the file declares it.
struct Port {
  std::string name;
  bool is_optional = false;
  bool is_sequence = false;
  /// Of the tensor, or of each in a sequence. Its kind is `other` for anything else, such as a map.
  Type element;
};

struct Interface {
  /// Those that must be fed.
  std::vector<Port> inputs;
  /// Those that have an initializer to fall back on.
  std::vector<Port> defaulted_inputs;
  std::vector<Port> outputs;
  /// What the nodes of the main graph compute, apart from the outputs.
  std::set<std::string> inner_values;
  /// Test data may expect values that the model does not have.
  bool takes_any_name = false;
};

Interface interface_of(const onnx::ModelProto& model);

const Port* find_port(const std::vector<Port>& ports, const std::string& name);
/// An input that must or may be fed.
const Port* find_input(const Interface& interface, const std::string& name);
/// "x, index", for a message.
std::string port_names(const std::vector<Port>& ports);

}  // namespace onnx_fix::verify
