#include "lib/provenance/source_addends.h"

#include <cctype>
#include <cstddef>
#include <optional>
#include <utility>

#include "lib/provenance/recorded_call.h"

namespace onnx_fix {
namespace {

using Tokens = std::vector<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::size_t token_length(std::string_view code) {
  if (code.starts_with("**") || code.starts_with("//") || code.starts_with("/=")) return 2;
  if (!is_word(code.front())) return 1;
  const bool is_number = is_digit(code.front());
  std::size_t end = 1;
  for (; end < code.size(); ++end) {
    const bool is_exponent_sign =
        code[end] == '-' && (code[end - 1] == 'e' || code[end - 1] == 'E');
    if (!is_word(code[end]) && !(is_number && (code[end] == '.' || is_exponent_sign))) break;
  }
  return end;
}

Tokens tokenize(std::string_view code) {
  Tokens tokens;
  while (!code.empty() && code.front() != '#') {
    const std::string_view token = code.substr(0, token_length(code));
    if (token != " " && token != "\t") tokens.push_back(token);
    code.remove_prefix(token.size());
  }
  return tokens;
}

std::optional<double> literal(std::string_view token) {
  if (!is_digit(token.front())) return std::nullopt;
  return torch::Argument{.kind = torch::Argument::Kind::word, .text = std::string(token)}.number();
}

/// The number in `(1 + …)` or `(… + 1)`.
std::optional<double> addend_between(const Tokens& tokens, std::size_t open, std::size_t close) {
  if (close - open < 4) return std::nullopt;
  const auto last = tokens[close - 2] == "+" ? literal(tokens[close - 1]) : std::nullopt;
  return last || tokens[open + 2] != "+" ? last : literal(tokens[open + 1]);
}

}  // namespace

std::vector<Addend> literal_addends(std::string_view code) {
  const Tokens tokens = tokenize(code);
  const auto at = [&](std::size_t k) { return std::string(k < tokens.size() ? tokens[k] : ""); };
  std::vector<Addend> addends;
  std::vector<std::size_t> opened;
  for (std::size_t close = 0; close < tokens.size(); ++close) {
    if (tokens[close] == "(") opened.push_back(close);
    if (tokens[close] != ")" || opened.empty()) continue;
    const std::size_t open = opened.back();
    opened.pop_back();
    const auto number = addend_between(tokens, open, close);
    if (!number) continue;
    Addend addend{.number = *number, .before = open > 0 ? at(open - 1) : ""};
    // What follows a call's brackets reads the call's result, and not the sum.
    const bool is_call =
        !addend.before.empty() && is_word(addend.before.front()) && addend.before != "return";
    if (!is_call) {
      const std::string next = at(close + 1);
      addend.after = next == "." ? at(close + 2) : next;
      // These bind tighter: in `x / (v + 1e-9).sqrt()` the divisor is the root.
      if (next == "." || next == "**") addend.before.clear();
    }
    addends.push_back(std::move(addend));
  }
  return addends;
}

}  // namespace onnx_fix
