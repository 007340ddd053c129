#pragma once

#include <set>
#include <string>

#include "passes/sizes/support/dynamic_size_search.h"

namespace onnx_fix::passes {

/// Whether the model may run at some sizes at which the search's edits would change its result.
/// Inputs may give one name to sizes that differ. That is ruled out for the names in
/// `static_names`, and those in `stated_names` are taken to have the example's value.
bool may_change_a_result(const Model& model, const DynamicSizeSearch& search,
                         const std::set<std::string>& static_names,
                         const std::set<std::string>& stated_names);

}  // namespace onnx_fix::passes
