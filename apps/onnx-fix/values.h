#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/rewrite/settings.h"

// Parsers of flag values. They throw Error; the caller names the flag.

namespace onnx_fix::cli {

/// The position of `text` among the choices.
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);
bool is_bool(std::string_view text);
bool parse_bool(std::string_view text);
int parse_int(std::string_view text, int least, int most);
/// Finite and not negative.
double parse_amount(std::string_view text);

/// Comma-separated globs, each of which must match a rule.
std::vector<std::string> parse_rule_globs(std::string_view text);
/// `NODE:KEY=VALUE[,…]`.
Assumption parse_assumption(std::string_view text);
/// `NAME:2x3` or `NAME:2,3`.
std::pair<std::string, std::vector<std::int64_t>> parse_input_shape(std::string_view text);

/// "x:batch,3,224,224".
std::pair<std::string, Shape> parse_shape(std::string_view text);
/// "batch=3".
std::pair<std::string, std::int64_t> parse_pinned_size(std::string_view text);

}  // namespace onnx_fix::cli
