#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/legalize/profile.h"

namespace onnx_fix {

/// What a profile's file can refer to by name.
struct ProfileVocabulary {
  /// The text of each built-in profile. Every other profile extends the one named "onnx".
  std::map<std::string_view, std::string_view> profiles;
  /// What `when` can name: a predicate, or the text of other keys.
  std::map<std::string_view, Predicate> predicates;
  std::map<std::string_view, std::string_view> shorthands;
  /// The lowering that copies `Site::function`.
  Results (*inline_function)(Site&) = nullptr;
  /// The rules that a limit, and that a workaround, can name.
  std::vector<std::string_view> limit_rules;
  std::vector<std::string_view> workaround_rules;
  /// The rules that a profile with a device turns on.
  std::vector<std::string> device_rules;
};

/// Reads NAME, NAME:VERSION or FILE.toml, whose path may be relative to `folder`. Throws Error,
/// with the file and the line where the mistake is in one.
Profile read_profile(std::string_view target, const std::string& folder,
                     const ProfileVocabulary& vocabulary);

}  // namespace onnx_fix
