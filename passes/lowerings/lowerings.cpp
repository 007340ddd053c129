#include "passes/lowerings/lowerings.h"

#include <array>

namespace onnx_fix::passes::lowerings {

std::span<const Lowering> all() {
  static constexpr auto table = std::to_array<Lowering>({
#define LOWERING(ops, cost, fidelity, function) {ops, cost, Fidelity::fidelity, function},
#include "passes/lowerings/lowerings.def"
#undef LOWERING
  });
  return table;
}

}  // namespace onnx_fix::passes::lowerings
