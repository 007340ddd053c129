#pragma once

#include <string>
#include <vector>

#include "lib/report/formats.h"

namespace onnx_fix::report {

/// What a report for people lists: one finding, or several that are folded into one.
struct Entry {
  /// The first of them. It gives the rule, the severity and the verdict.
  const Finding* finding = nullptr;
  std::string statement;
  std::string hint;
  /// With a `*` for each number that differs among the findings.
  std::string module_path;
  /// The innermost line outside PyTorch, and then the user's own if that is another.
  std::vector<SourceLine> lines;
  /// It only counts findings from different places, and so has no place of its own.
  bool is_count = false;
};

/// The entries of one model, the gravest first. `lists_repairs` folds or hides no repair, for a
/// diff.
std::vector<Entry> entries_of(const FileReport& file, const Report& report, Style::Detail detail,
                              bool lists_repairs = false);

}  // namespace onnx_fix::report
