#pragma once

#include <cstdint>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// One claim of the file about a value's type. A value may have several.
struct Annotation {
  enum class Place : std::uint8_t { input, output, value_info };
  Value value;
  Type type;
  Place place = Place::value_info;
};

/// The claims in one graph that its values' inferred types contradict.
std::vector<Annotation> contradicted_annotations(Graph graph);
/// The outputs of a graph, not a function, that are declared without a type or without a rank.
std::vector<Annotation> incomplete_outputs(Graph graph);

namespace edit {
/// Declares a graph output that is no tensor with its inferred type.
void declare_container(Value output);
}  // namespace edit

}  // namespace onnx_fix
