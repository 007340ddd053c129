#include "lib/compare/precision.h"

#include <algorithm>
#include <array>

namespace onnx_fix::verify {
namespace {

bool is_quantised_operator(std::string_view op) {
  return op.find("uantize") != std::string_view::npos || op.starts_with("QLinear") ||
         op.find("Integer") != std::string_view::npos || op == "QGemm" || op == "QAttention" ||
         op == "MatMulNBits";
}

Precision precision_at(Node node, Quantised counts) {
  if (counts != Quantised::nothing && is_quantised_operator(node.op())) {
    Precision found = counts == Quantised::anything ? Precision::int8 : Precision::full;
    for (const Value input : node.inputs()) {
      const int bits = bit_width(input.dtype());
      if (!input.is_stored_constant() || input.rank() < 2 || bits > 8) continue;
      const bool is_narrow = bits < 8 || node.int_attr("bits").value_or(8) < 8;
      found = std::max(found, is_narrow ? Precision::int4 : Precision::int8);
    }
    if (found != Precision::full) return found;
  }
  const DType dtype = node.output().dtype();
  if (dtype == DType::bfloat16) return Precision::bfloat16;
  // Weights may be stored in float16 and widened.
  const bool reads_half = node.is("Cast") && node.input(0).dtype() == DType::float16 &&
                          node.input(0).is_stored_constant();
  return dtype == DType::float16 || reads_half ? Precision::float16 : Precision::full;
}

}  // namespace

std::string_view format_as(Precision precision) {
  constexpr std::array names{"full", "float16", "bfloat16", "int8", "int4"};
  return names.at(static_cast<std::size_t>(precision));
}

Precision precision_of(const Model& model, Quantised counts) {
  Precision coarsest = Precision::full;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) coarsest = std::max(coarsest, precision_at(node, counts));
  }
  return coarsest;
}

// One rounding leaves about 74 dB in float16, 56 in bfloat16, 40 in int8 and 20 in int4. Outliers
// cost a sound layer up to 25 of those, and a deep network loses more.
SnrBounds bounds_of(Precision precision) {
  constexpr std::array<SnrBounds, 5> bounds{{{74, 74}, {34, 45}, {20, 28}, {7, 12}, {5, 8}}};
  return bounds.at(static_cast<std::size_t>(precision));
}

}  // namespace onnx_fix::verify
