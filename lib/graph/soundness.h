#pragma once

#include <string_view>

#include "lib/graph/model.h"

// What the index knows of a model's defects, and of which ones it had before any repair.

namespace onnx_fix {

/// Whether the value is read, and nothing defines it.
bool is_undefined(Value value);
/// Whether a node outside the functions reads a value that has no type.
bool has_untyped_operand(const Model& model);
/// Whether the model uses an operator that its target adds to ONNX's own domain.
bool has_runtime_operators(const Model& model);

/// Whether the node had a fault at load, or an input that a fault or a missing type made
/// unreliable.
bool was_suspect_at_load(Node node);
/// Whether no repair touched the node, and its inputs only became better known. A fault that it has
/// now was then there all along.
bool was_only_uncovered(Node node);
/// Whether the input may have had a fault that ONNX could not see, and that a repair uncovered.
/// ONNX's inference reports nothing after a custom operator, and knows fewer shapes than ours.
bool may_have_hidden_a_fault(const Model& model);
/// The rule that last built or edited the node in this run, or under which its fault appeared.
std::string_view blamed_rule(Node node);

}  // namespace onnx_fix
