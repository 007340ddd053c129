#include "tests/support/model_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/parser.h>

#include <bit>
#include <stdexcept>
#include <vector>

#include "tests/support/array.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Metadata = std::vector<std::pair<std::string, std::string>>;

/// ONNX's syntax has no node metadata. So a node with directives gets an extra first output, this
/// mark and a number, which leads back to them after parsing.
constexpr std::string_view directive_mark = "@directives";

std::string with_line_breaks(std::string_view text) {
  std::string result(text);
  for (auto at = result.find("\\n"); at != std::string::npos; at = result.find("\\n", at)) {
    result.replace(at, 2, "\n");
  }
  return result;
}

/// `mean = aten.mean.dim(%x, [1]) {dtype: torch.float32}` as FX prints it.
std::string fx_call(std::string_view text) {
  if (text.starts_with('%')) return std::string(text);
  const auto [name, call] = cut(text, "=");
  const auto [target, rest] = cut(call, "(");
  const auto [positional, keywords] = cut(rest, "{");
  if (!positional.ends_with(')')) throw std::runtime_error(fmt::format("not a call: {}", text));
  const auto arguments = positional.substr(0, positional.size() - 1);
  const bool single = !arguments.empty() && arguments.find(',') == std::string_view::npos;
  return fmt::format(
      "%{} : [num_users=1] = call_function[target=torch.ops.{}](args = ({}{}), kwargs = {{{})",
      name, target, arguments, single ? "," : "", keywords.empty() ? "}" : keywords);
}

std::string stack_trace(std::string_view text) {
  const auto [place, code] = cut(text, " ");
  const auto [file, line] = cut(place, ":");
  return fmt::format("File \"{}\", line {}, in forward\n    {}", file, line, code);
}

struct Directives {
  std::vector<Metadata> nodes;
  Metadata graph;
  Metadata pending;
  std::string last_call;

  void read(std::string_view line) {
    const auto [word, rest] = cut(line, " ");
    if (word == "@call") {
      if (!rest.empty()) last_call = fx_call(rest);
      pending.emplace_back("pkg.torch.onnx.fx_node", last_call);
    } else if (word == "@source") {
      pending.emplace_back("pkg.torch.onnx.stack_trace", stack_trace(rest));
    } else if (word == "@meta" || word == "@graph") {
      const auto [key, value] = cut(rest, " ");
      (word == "@meta" ? pending : graph).emplace_back(key, with_line_breaks(value));
    } else {
      throw std::runtime_error(fmt::format("unknown directive {}", word));
    }
  }

  /// The text as ONNX's parser takes it, on the same line numbers.
  std::string extract(std::string_view text) {
    std::string plain;
    for (const auto& whole : lines(text)) {
      std::string line(trim(whole));
      if (line.starts_with('@')) {
        read(line);
        line.clear();
      } else if (!pending.empty() && !line.empty() && !line.starts_with('#')) {
        const auto outputs = line.starts_with('[') ? line.find(']') + 1 : 0;
        line.insert(outputs, fmt::format("\"{}{}\", ", directive_mark, nodes.size()));
        nodes.push_back(std::exchange(pending, {}));
      }
      plain += line + '\n';
    }
    return plain;
  }

  void apply(onnx::NodeList& list) const {
    for (auto& node : list) {
      if (node.output_size() > 0 && node.output(0).starts_with(directive_mark)) {
        add(nodes.at(std::stoul(node.output(0).substr(directive_mark.size()))),
            *node.mutable_metadata_props());
        node.mutable_output()->DeleteSubrange(0, 1);
      }
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) apply(*attribute.mutable_g()->mutable_node());
      }
    }
  }

  static void add(const Metadata& metadata, onnx::StringStringList& list) {
    for (const auto& [key, value] : metadata) {
      auto& entry = *list.Add();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
};

/// ONNX's parser takes half-precision values as bit patterns.
std::string with_half_bits(std::string text) {
  constexpr std::string_view word = "float16";
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    auto next = text.find_first_not_of(' ', at + word.size());
    if (next != std::string::npos && text[next] == '[') next = text.find(']', next);
    const auto open = text.find_first_of("{(),>", next);
    if (open == std::string::npos || text[open] != '{') continue;

    const auto length = text.find('}', open) - open - 1;
    const std::string_view type = at > 0 && text[at - 1] == 'b' ? "bfloat16" : word;
    std::vector<std::uint16_t> patterns;
    for (const auto& number : split(text.substr(open + 1, length), ",")) {
      const auto bytes = parse_array(fmt::format("{} {{{}}}", type, number)).bytes;
      patterns.push_back(std::bit_cast<std::uint16_t>(std::array{bytes[0], bytes[1]}));
    }
    text.replace(open + 1, length, fmt::to_string(fmt::join(patterns, ", ")));
  }
  return text;
}

}  // namespace

onnx::ModelProto parse_model(std::string_view text) {
  Directives directives;
  const auto plain = with_half_bits(directives.extract(text));
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, plain);
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());

  directives.apply(*model.mutable_graph()->mutable_node());
  for (auto& function : *model.mutable_functions()) directives.apply(*function.mutable_node());
  Directives::add(directives.graph, *model.mutable_graph()->mutable_metadata_props());
  return model;
}

std::string model_bytes(std::string_view text) { return parse_model(text).SerializeAsString(); }

}  // namespace onnx_fix::testing
