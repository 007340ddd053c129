#pragma once

#include <string>
#include <string_view>

namespace onnx_fix::report {

/// One line of valid UTF-8 that a terminal shows and does not act on. Control characters, line
/// separators, direction overrides and stray bytes become `\n`, `\x1b`, `\u202e` or `\xff`, and
/// the bracket of a CI runner's command becomes `\x5b`.
std::string printable(std::string_view text);

/// CI runners act on `##[error]` and `##vso[…]` anywhere in a log. `bracket` replaces their `[`.
std::string without_log_commands(std::string text, std::string_view bracket);

/// The text as it is, except that a byte which is not UTF-8 becomes `\xff`.
std::string valid_utf8(std::string_view text);

/// `printable`, with every occurrence of a character in `special` replaced by `encode` of it.
std::string printable(std::string_view text, std::string_view special, std::string (*encode)(char));

}  // namespace onnx_fix::report
