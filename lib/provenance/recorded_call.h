#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx_fix::torch {

/// The metadata key under which PyTorch's exporter records a node's call.
inline constexpr std::string_view call_key = "pkg.torch.onnx.fx_node";

/// The rule that gives a merged call a copy of the nodes that it shared with another.
inline constexpr std::string_view merge_rule = "call-merged";

/// Far above any real call: a `cat` of 10,000 tensors takes 150 kB, and lists nest 3 deep.
inline constexpr std::size_t max_call_bytes = std::size_t{1} << 20U;
inline constexpr std::size_t max_call_nesting = 32;

/// One argument, as FX prints it. Tuples are lists. FX gives strings no quotes, so one that holds
/// ", " reads as several words.
struct Argument {
  enum class Kind : std::uint8_t { absent, none, value, list, word };
  Kind kind = Kind::absent;
  /// For a value its FX name without `%`; for a word its text: `mean`, `-1`, `torch.float32`.
  std::string text;
  std::vector<Argument> items;

  /// Whether it was passed, and is not None.
  explicit operator bool() const { return kind != Kind::absent && kind != Kind::none; }
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;
  /// A list of integers, or a single one.
  [[nodiscard]] std::optional<Ints> ints() const;
  [[nodiscard]] std::optional<DType> dtype() const;
};

struct Call {
  std::string name;    // the FX name of the result: "scatter_reduce_1"
  std::string target;  // without "torch.ops.": "aten.scatter_reduce.two"
  std::vector<Argument> args;
  std::vector<std::pair<std::string, Argument>> kwargs;

  /// Whether the target is `op` or one of its overloads.
  [[nodiscard]] bool is(std::string_view op) const;
  [[nodiscard]] const Argument& keyword(std::string_view key) const;
  /// An argument that may be passed by position or by keyword.
  [[nodiscard]] const Argument& arg(std::size_t position, std::string_view key = {}) const;
};

/// The front of a recorded call, as views of its text. Reading it allocates nothing.
struct CallHead {
  std::string_view name;
  std::string_view target;
  std::string_view arguments;  // the rest, not parsed

  explicit operator bool() const { return !name.empty(); }
  [[nodiscard]] bool is(std::string_view op) const;
};

/// Empty if the text is not a call.
CallHead parse_call_head(std::string_view text);
CallHead call_head(Node node);

/// Whether the node stands for a call that was merged into another and has since been split off.
/// The text on such a node is the other call's, so it counts as recording none.
bool is_split_off(Node node);
/// The text of the node's own call; empty if there is none.
std::string_view call_text(Node node);

/// The FX names of the values among a call's arguments, in order and with repeats.
std::vector<std::string_view> operand_names(const CallHead& head);

/// Nothing if the text is not a call. Throws Error past the limits on size and nesting.
std::optional<Call> parse_call(std::string_view text);
/// The call that a node was exported from; with `op`, only if it is that ("aten.mean").
std::optional<Call> recorded_call(Node node, std::string_view op = {});

}  // namespace onnx_fix::torch
