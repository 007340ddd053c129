#pragma once

#include <string>

#include "lib/report/report.h"

namespace onnx_fix::report {

struct Style {
  enum class Detail : std::uint8_t {
    errors_only,  // the errors that the model on disk still has
    folded,       // repeated findings become one, and many of one rule a count
    full,
  };
  Detail detail = Detail::folded;
  bool color = false;
  /// On a terminal a model's path is a heading. Elsewhere each finding is one line that starts with
  /// it.
  bool is_for_terminal = false;
};

/// Text comes a model at a time, so that a batch can print as it goes. A model that failed gives
/// nothing, since its error is logged.
std::string as_text(const FileReport& file, const Report& report, const Style& style);
std::string text_summary(const Report& report, const Style& style);

/// As docs/report.schema.json describes it. Nothing is folded.
std::string as_json(const Report& report);

/// Workflow commands for GitHub Actions.
std::string as_github(const Report& report, const Style& style);

/// SARIF 2.1.0, for code scanning. Nothing is folded.
std::string as_sarif(const Report& report);

/// For a pull request or a job summary. It has pictures where findings have their changes.
std::string as_markdown(const Report& report, const Style& style);

}  // namespace onnx_fix::report
