#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lib/report/report.h"

// The wording that the formats share. None of it is escaped.

namespace onnx_fix::report {

/// "1 node", "2 nodes".
std::string counted(std::size_t count, std::string_view noun);

/// "a", "a and b", "a, b and c".
std::string as_list(const std::vector<std::string>& items);

/// "fixed", "normalised", "error", "error (fixable)" …
std::string verdict(const Finding& finding, Mode mode);

/// `ScatterElements "pool" in If "gate"/then_branch`; empty for a finding about the model.
std::string subject(const Finding& finding);

/// The subject and the message.
std::string statement(const Finding& finding);

/// "the recorded call".
std::string_view in_words(Evidence evidence);

/// "model.py:42".
std::string place_of(const SourceLine& source);

/// `y = Add(a, b)`.
std::string listing(const NodeText& node);

/// The file's notices and what its verification showed, a sentence each.
std::vector<std::string> remarks(const FileReport& file);

/// What was found, repaired and written, and for several models their count by status.
std::vector<std::string> closing_lines(const Report& report);

}  // namespace onnx_fix::report
