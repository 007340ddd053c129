#include "apps/onnx-fix/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "apps/onnx-fix/rule_catalog.h"
#include "lib/platform/error.h"
#include "lib/platform/suggest.h"
#include "lib/tensor/read_number.h"

namespace onnx_fix::cli {
namespace {

using namespace std::string_view_literals;

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// Without one pair of quotes, as a name has them in Python or JSON.
std::string_view unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.front() == text.back() &&
                         (text.front() == '"' || text.front() == '\'');
  return is_quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

/// Whether it can be the name of a size: `batch`, or an expression such as `(height + 1)//2`.
bool is_size_name(std::string_view text) {
  constexpr std::array typographic_quotes{"\u2018"sv, "\u2019"sv, "\u201c"sv, "\u201d"sv};
  return !text.empty() && text != "?" && text != "None" && text != "null" &&
         text.find_first_not_of("0123456789+-.() ") != std::string_view::npos &&
         !text.starts_with('-') && text.find_first_of("[]{}\"'`;") == std::string_view::npos &&
         std::ranges::count(text, '(') == std::ranges::count(text, ')') &&
         std::ranges::none_of(typographic_quotes, [&](auto quote) {
           return text.find(quote) != std::string_view::npos;
         });
}

std::vector<std::string_view> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find_first_of(separators);
    parts.push_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = read_number(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string parse_reduction(std::string_view text) {
  // ONNX's spellings mean the same.
  if (text == "add") return "sum";
  if (text == "mul" || text == "multiply") return "prod";
  if (text == "max") return "amax";
  if (text == "min") return "amin";
  constexpr std::array names{"sum"sv, "prod"sv, "mean"sv, "amax"sv, "amin"sv, "none"sv};
  return std::string(names.at(parse_choice(text, names)));
}

DType parse_element_type(std::string_view text) {
  if (text.starts_with("torch.")) text.remove_prefix("torch."sv.size());
  if (const auto dtype = parse_dtype(text); dtype && *dtype != DType::unknown) return *dtype;
  constexpr std::array common{"float16"sv, "bfloat16"sv, "float32"sv,
                              "float64"sv, "int32"sv,    "int64"sv};
  throw Error(fmt::format("\"{}\" is no element type, such as {}.{}", text, fmt::join(common, ", "),
                          did_you_mean(text, common)));
}

/// "3x224x224" or "3,224,224".
std::vector<std::int64_t> parse_sizes(std::string_view text, int least) {
  std::vector<std::int64_t> sizes;
  for (const std::string_view size : split_at(text, "x,")) {
    sizes.push_back(parse_int(size, least, std::numeric_limits<int>::max()));
  }
  return sizes;
}

}  // namespace

std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  throw Error(fmt::format("\"{}\" is not one of {}.{}", text, fmt::join(choices, ", "),
                          did_you_mean(text, choices)));
}

bool is_bool(std::string_view text) {
  constexpr std::array spellings{"true"sv, "false"sv, "True"sv, "False"sv, "1"sv, "0"sv};
  return std::ranges::count(spellings, text) > 0;
}

bool parse_bool(std::string_view text) {
  // Python's spelling too, since the value is often copied from the call.
  if (text == "True" || text == "1") return true;
  if (text == "False" || text == "0") return false;
  return parse_choice(text, std::array{"true"sv, "false"sv}) == 0;
}

int parse_int(std::string_view text, int least, int most) {
  const auto number = whole_text_as<int>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error(fmt::format("\"{}\" is not a whole number from {} to {}.", text, least, most));
}

double parse_amount(std::string_view text) {
  const auto number = whole_text_as<double>(text);
  if (number && std::isfinite(*number) && *number >= 0) return *number;
  throw Error(fmt::format("\"{}\" is not a number of 0 or more.", text));
}

std::vector<std::string> parse_rule_globs(std::string_view text) {
  if (text.ends_with(',')) text.remove_suffix(1);
  std::vector<std::string> globs;
  for (const std::string_view glob : split_at(text, ",")) {
    require_matching_rule(glob);
    globs.emplace_back(glob);
  }
  return globs;
}

Assumption parse_assumption(std::string_view text) {
  // Names such as "onnx::Add_3" hold colons; keys and values do not.
  const std::size_t colon = text.rfind(':');
  const auto malformed = [&] {
    return Error(fmt::format("\"{}\" is not NODE:KEY=VALUE, as in pool:reduce=mean.", text));
  };
  if (colon == std::string_view::npos || colon == 0) throw malformed();
  constexpr std::array keys{"reduce"sv,      "include_self"sv, "dtype"sv,
                            "output_size"sv, "epsilon"sv,      "follows_size"sv};
  Assumption assumption{.glob = std::string(text.substr(0, colon))};
  for (const std::string_view pair : split_at(text.substr(colon + 1), ",")) {
    const auto sides = split_at(pair, "=");
    if (sides.size() != 2) throw malformed();
    switch (parse_choice(sides[0], keys)) {
      case 0:
        assumption.reduce = parse_reduction(sides[1]);
        break;
      case 1:
        assumption.include_self = parse_bool(sides[1]);
        break;
      case 2:
        assumption.dtype = parse_element_type(sides[1]);
        break;
      case 3:
        assumption.output_size = parse_sizes(sides[1], 1);
        break;
      case 4:
        assumption.epsilon = parse_amount(sides[1]);
        break;
      default:
        assumption.follows_size = parse_bool(sides[1]);
    }
  }
  return assumption;
}

std::pair<std::string, std::vector<std::int64_t>> parse_input_shape(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw Error(fmt::format("\"{}\" is not NAME:DIMS, as in x:1x3x224x224.", text));
  }
  const std::string_view dims = text.substr(colon + 1);
  return {std::string(text.substr(0, colon)),
          dims.empty() ? std::vector<std::int64_t>{} : parse_sizes(dims, 0)};
}

std::pair<std::string, Shape> parse_shape(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw Error(fmt::format("\"{}\" is not NAME:DIMS, as in x:batch,3,224,224.", text));
  }
  std::string_view dims = trimmed(text.substr(colon + 1));
  if (dims.find_first_of("\"'", 1) + 1 == dims.size()) dims = unquoted(dims);
  if ((dims.starts_with('[') && dims.ends_with(']')) ||
      (dims.starts_with('(') && dims.ends_with(')'))) {
    dims = dims.substr(1, dims.size() - 2);
  }
  if (dims.ends_with(',')) dims.remove_suffix(1);
  Shape shape;
  for (const std::string_view entry :
       dims.empty() ? std::vector<std::string_view>{} : split_at(dims, ",")) {
    const std::string_view dim = unquoted(entry);
    if (!dim.empty() && dim.front() >= '0' && dim.front() <= '9') {
      for (const std::int64_t size : parse_sizes(dim, 0)) shape.push_back({.size = size});
    } else if (is_size_name(dim)) {
      shape.push_back({.symbol = std::string(dim)});
    } else {
      throw Error(
          fmt::format("\"{}\" is neither a size nor a name. Give a dynamic size a name, as in "
                      "x:batch,3,224,224.",
                      dim));
    }
  }
  return {std::string(unquoted(trimmed(text.substr(0, colon)))), shape};
}

std::pair<std::string, std::int64_t> parse_pinned_size(std::string_view text) {
  const auto sides = split_at(text, "=");
  if (sides.size() != 2 || sides[0].empty()) {
    throw Error(fmt::format("\"{}\" is not NAME=N, as in batch=1.", text));
  }
  return {std::string(unquoted(sides[0])),
          parse_int(unquoted(sides[1]), 0, std::numeric_limits<int>::max())};
}

}  // namespace onnx_fix::cli
