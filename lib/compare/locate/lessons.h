#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/compare/locate/defect.h"
#include "lib/legalize/profile.h"

// From a measured defect to what a profile would say about it.

namespace onnx_fix::verify {

/// One account of a defect, under which the legalizer may find a way around it.
struct Lesson {
  std::vector<Limit> limits;
  std::optional<Versions> versions;
  bool refuses_functions = false;
  /// Whether the nodes that it describes were seen to fail by themselves.
  bool is_certain = false;

  [[nodiscard]] bool objects_to(Node node) const;
};

/// The accounts to try, the widest first. None describes a node that was seen to work.
std::vector<Lesson> lessons_from(const Defect& defect, DefectSearch& search,
                                 const std::string& runtime);

/// The first line of every profile that onnx-fix writes.
inline constexpr std::string_view learnt_profile_mark = "# Written by onnx-fix --save-profile.";

/// A profile with the lessons. `extends` may be empty.
std::string as_profile(std::span<const Lesson> lessons, const std::string& title,
                       const std::string& extends, const std::string& advises);

}  // namespace onnx_fix::verify
