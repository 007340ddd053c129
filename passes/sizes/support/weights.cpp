#include "passes/sizes/support/weights.h"

#include "lib/provenance/exporter.h"

namespace onnx_fix::passes {

bool is_module_state(Value value) {
  // TorchScript stores equal weights once, and gives the others through an Identity.
  if (value.producer().is("Identity")) value = value.producer().input(0);
  if (!value.is_initializer()) return false;
  const std::string_view name = value.name();
  if (torch::has_traced_shapes(value.graph()))
    return torch::is_named_by_user(value) && name.find("lifted_tensor") == std::string_view::npos;
  // Without a signature, only the name tells "fc.weight" from "onnx::Add_7", "12" or "val_3". An
  // optimizer may have left any name on a scalar.
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return value.graph().model().producer_name() == "pytorch" && value.rank() != 0 && !stem.empty() &&
         !stem.ends_with('_') && name.find_first_of("/:") == std::string_view::npos;
}

}  // namespace onnx_fix::passes
