#pragma once

#include <string>
#include <string_view>

// A rule's page in docs/rules, for readers who do not have the repository.

namespace onnx_fix::report {

/// A link to a rule becomes the command that prints its page, and one to the manual names its file.
std::string without_relative_links(std::string_view page);

/// The first two paragraphs of prose, on one line.
std::string description_in(std::string_view page);

}  // namespace onnx_fix::report
