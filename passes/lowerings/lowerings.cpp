#include "passes/lowerings/lowerings.h"

#include <array>

namespace onnx_fix::passes::lowerings {

std::span<const Lowering> all() {
  static constexpr auto table = std::to_array<Lowering>({
#define LOWERING(ops, cost, function) {ops, cost, Fidelity::exact, function},
#include "passes/lowerings/lowerings.def"
#undef LOWERING
  });
  return table;
}

}  // namespace onnx_fix::passes::lowerings
