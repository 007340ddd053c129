#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lib/report/report.h"

// The wording that the formats share. None of it is escaped.

namespace onnx_fix::report {

/// "fixed", "error", "error (fixable)" …
std::string verdict(const Finding& finding, Mode mode);

/// `ScatterElements "pool" in If "gate"/then_branch`; empty for a finding about the model.
std::string subject(const Finding& finding);

/// The subject and the message.
std::string statement(const Finding& finding);

/// "the recorded call".
std::string_view in_words(Evidence evidence);

/// Stands for the findings of a group that are not listed.
std::string folded_statement(const Group& group, std::size_t listed, const Report& report);

/// `y = Add(a, b)`.
std::string listing(const NodeText& node);

/// The file's notices and what its verification showed, a sentence each.
std::vector<std::string> remarks(const FileReport& file);

/// What could not be checked, each reason once.
std::vector<std::string> unchecked_statements(const Report& report);

/// "4 fixed, 0 remaining. Wrote fixed.onnx.", and for several models their count by status.
std::vector<std::string> closing_lines(const Report& report);

}  // namespace onnx_fix::report
