#pragma once

#include <cstdint>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// One declaration of a value's type in the file. A value may have several.
struct Annotation {
  enum class Place : std::uint8_t { input, output, value_info };
  Value value;
  Type type;
  Place place = Place::value_info;
};

/// The declarations in one graph that contradict their values' inferred types.
std::vector<Annotation> contradicted_annotations(Graph graph);
/// The outputs of a graph, not a function, that are declared without a type or without a rank.
std::vector<Annotation> incomplete_outputs(Graph graph);

namespace edit {
/// Declares a graph output that is a sequence, a map or an optional with its inferred type.
void declare_container(Value output);
}  // namespace edit

}  // namespace onnx_fix
