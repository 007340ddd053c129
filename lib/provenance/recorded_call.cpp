#include "lib/provenance/recorded_call.h"

#include <algorithm>
#include <system_error>

#include "lib/platform/error.h"
#include "lib/tensor/read_number.h"

namespace onnx_fix::torch {
namespace {

/// Removes `prefix` from the front of `text`, if it is there.
bool skip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_overload_of(std::string_view target, std::string_view op) {
  return skip_prefix(target, op) && (target.empty() || target.front() == '.');
}

template <class Number>
std::optional<Number> word_as(const Argument& argument) {
  if (argument.kind != Argument::Kind::word) return std::nullopt;
  Number number{};
  const char* first = argument.text.data();
  const char* last = first + argument.text.size();
  const auto [end, error] = read_number(first, last, number);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

const Argument& absent_argument() {
  static const Argument absent;
  return absent;
}

/// Reads "(args = (…), kwargs = {…})". Each step returns false on text that FX does not print.
class ArgumentParser {
 public:
  explicit ArgumentParser(std::string_view text) : rest_(text) {}

  bool read(Call& call) {
    return skip("(args = (") && items(")", 1, call.args) && skip(", kwargs = {") &&
           keywords(call) && skip(")");
  }

 private:
  bool skip(std::string_view prefix) { return skip_prefix(rest_, prefix); }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is bounded by max_call_nesting.
  bool items(std::string_view closer, std::size_t depth, std::vector<Argument>& out) {
    if (depth > max_call_nesting) {
      throw Error("a recorded call (" + std::string(call_key) + ") nests lists past the limit of " +
                  std::to_string(max_call_nesting) + " levels; export the model again");
    }
    while (!skip(closer)) {
      if (!argument(depth, out.emplace_back())) return false;
      // A tuple of one ends in ",)".
      if (!skip(", ") && !skip(",") && !rest_.starts_with(closer)) return false;
    }
    return true;
  }

  bool keywords(Call& call) {
    while (!skip("}")) {
      const std::size_t colon = rest_.find(": ");
      if (colon == std::string_view::npos) return false;
      auto& entry = call.kwargs.emplace_back(std::string(rest_.substr(0, colon)), Argument{});
      rest_.remove_prefix(colon + 2);
      if (!argument(1, entry.second)) return false;
      if (!skip(", ") && !rest_.starts_with('}')) return false;
    }
    return true;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as above.
  bool argument(std::size_t depth, Argument& out) {
    out.kind = Argument::Kind::list;
    if (skip("[")) return items("]", depth + 1, out.items);
    if (skip("(")) return items(")", depth + 1, out.items);

    std::string_view text = word();
    if (text == "None") {
      out.kind = Argument::Kind::none;
    } else {
      out.kind = skip_prefix(text, "%") ? Argument::Kind::value : Argument::Kind::word;
      out.text = text;
    }
    return !rest_.empty();
  }

  /// Strings have no quotes, so a word runs to the next separator outside its own brackets:
  /// `slice(0, 3, None)` and the equation `ij,jk->ik` are one word each.
  std::string_view word() {
    std::size_t open = 0;
    std::size_t end = 0;
    for (; end < rest_.size(); ++end) {
      const char c = rest_[end];
      if (c == '(' || c == '[' || c == '{') {
        ++open;
      } else if (c == ')' || c == ']' || c == '}') {
        if (open == 0) break;
        --open;
      } else if (c == ',' && open == 0) {
        const std::string_view next = rest_.substr(end + 1, 1);
        if (next == " " || next == ")") break;
      }
    }
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return text;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<bool> Argument::boolean() const {
  if (kind != Kind::word || (text != "True" && text != "False")) return std::nullopt;
  return text == "True";
}

std::optional<std::int64_t> Argument::integer() const { return word_as<std::int64_t>(*this); }

std::optional<double> Argument::number() const { return word_as<double>(*this); }

std::optional<Ints> Argument::ints() const {
  if (const auto single = integer()) return Ints{*single};
  if (kind != Kind::list) return std::nullopt;
  Ints numbers;
  for (const Argument& item : items) {
    const auto element = item.integer();
    if (!element) return std::nullopt;
    numbers.push_back(*element);
  }
  return numbers;
}

std::optional<DType> Argument::dtype() const {
  std::string_view name = text;
  if (kind != Kind::word || !skip_prefix(name, "torch.")) return std::nullopt;
  if (!name.starts_with("float8_")) return parse_dtype(name);
  std::string joined(name);  // ONNX writes float8_e4m3fn without the underscore
  std::erase(joined, '_');
  return parse_dtype(joined);
}

bool Call::is(std::string_view op) const { return is_overload_of(target, op); }

const Argument& Call::keyword(std::string_view key) const {
  for (const auto& [passed_as, argument] : kwargs) {
    if (passed_as == key) return argument;
  }
  return absent_argument();
}

const Argument& Call::arg(std::size_t position, std::string_view key) const {
  if (position < args.size()) return args[position];
  return key.empty() ? absent_argument() : keyword(key);
}

bool CallHead::is(std::string_view op) const { return is_overload_of(target, op); }

CallHead parse_call_head(std::string_view text) {
  constexpr std::string_view marker = " = call_function[target=";
  if (!skip_prefix(text, "%")) return {};
  const std::string_view name = text.substr(0, text.find(' '));
  const std::size_t at = text.find(marker, name.size());
  if (name.empty() || at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  skip_prefix(text, "torch.ops.");
  const std::size_t end = text.find(']');
  if (end == std::string_view::npos) return {};
  return {.name = name, .target = text.substr(0, end), .arguments = text.substr(end + 1)};
}

bool is_split_off(Node node) { return node.role() != Role::original && node.built_by(merge_rule); }

std::string_view call_text(Node node) {
  return is_split_off(node) ? std::string_view{} : node.metadata(call_key);
}

CallHead call_head(Node node) { return parse_call_head(call_text(node)); }

std::vector<std::string_view> operand_names(const CallHead& head) {
  std::vector<std::string_view> names;
  std::string_view rest = head.arguments;
  for (auto at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
    rest.remove_prefix(at + 1);
    names.push_back(rest.substr(0, rest.find_first_of(",)]}")));
    rest.remove_prefix(names.back().size());
  }
  return names;
}

std::optional<Call> parse_call(std::string_view text) {
  if (text.size() > max_call_bytes) {
    throw Error("a recorded call (" + std::string(call_key) + ") is longer than the limit of " +
                std::to_string(max_call_bytes) + " bytes; export the model again");
  }
  const CallHead head = parse_call_head(text);
  if (!head) return std::nullopt;
  Call call;
  call.name = head.name;
  call.target = head.target;
  if (!ArgumentParser(head.arguments).read(call)) return std::nullopt;
  return call;
}

std::optional<Call> recorded_call(Node node, std::string_view op) {
  const std::string_view text = call_text(node);
  if (!op.empty() && !parse_call_head(text).is(op)) return std::nullopt;
  return parse_call(text);
}

}  // namespace onnx_fix::torch
