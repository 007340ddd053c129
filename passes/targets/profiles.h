#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/legalize/profile.h"

namespace onnx_fix::passes {

/// The names of the TOML files in this folder.
std::vector<std::string_view> built_in_targets();

/// Read once, on first use.
const Profile& built_in_profile(std::string_view name);

/// The profile that --target names: NAME, NAME:VERSION or FILE.toml, whose path may be relative to
/// `folder`. Null for the specification alone. Throws Error.
std::shared_ptr<const Profile> load_target(std::string_view target, const std::string& folder = {});

}  // namespace onnx_fix::passes
