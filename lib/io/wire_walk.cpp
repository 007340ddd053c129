#include "lib/io/wire_walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "lib/io/limits.h"
#include "lib/io/wire.h"

namespace onnx_fix::io {
namespace {

enum class MessageKind : std::uint8_t {
  model,
  training_info,
  function,
  graph,
  node,
  attribute,
  sparse_tensor,
  tensor,
};

/// A field on the way from a model to a tensor, numbered as in onnx.proto.
struct Route {
  std::uint32_t number;
  MessageKind to;
  /// Protobuf merges the occurrences of a singular field, so one alone may not be the whole tensor.
  /// (A graph keeps its tensors in repeated fields, where merging only appends.)
  bool merges = false;
};

std::span<const Route> routes_from(MessageKind kind) {
  using enum MessageKind;
  static constexpr std::array<Route, 3> from_model{
      {{7, graph}, {20, training_info}, {25, function}}};
  static constexpr std::array<Route, 2> from_training_info{{{1, graph}, {2, graph}}};
  static constexpr std::array<Route, 2> from_function{{{7, node}, {11, attribute}}};
  static constexpr std::array<Route, 3> from_graph{{{1, node}, {5, tensor}, {15, sparse_tensor}}};
  static constexpr std::array<Route, 1> from_node{{{5, attribute}}};
  static constexpr std::array<Route, 6> from_attribute{{{5, tensor, true},
                                                        {6, graph},
                                                        {10, tensor},
                                                        {11, graph},
                                                        {22, sparse_tensor, true},
                                                        {23, sparse_tensor}}};
  static constexpr std::array<Route, 2> from_sparse{{{1, tensor, true}, {2, tensor, true}}};
  static constexpr std::array<std::span<const Route>, 7> by_kind{
      from_model, from_training_info, from_function, from_graph,
      from_node,  from_attribute,     from_sparse};
  return by_kind.at(static_cast<std::size_t>(kind));
}

std::int64_t total_growth(std::span<const Splice> edits) {
  std::int64_t growth = 0;
  for (const Splice& edit : edits) growth += edit.growth();
  return growth;
}

class TensorWalk {
 public:
  TensorWalk(Source& source, const TensorEditor& editor) : source_(source), editor_(editor) {}

  Splices run() && {
    walk(MessageKind::model, {0, source_.size()}, 0);
    return std::move(edits_);
  }

 private:
  /// Returns by how much the edits make the message grow. `graphs` counts those around it.
  std::int64_t walk(MessageKind kind, Range message, int graphs) {
    const std::span<const Route> routes = routes_from(kind);
    std::int64_t growth = 0;
    std::uint32_t merged = 0;  // a bit for each field number that is known to occur twice
    Field field;
    for (FieldReader fields(source_, message); fields.next(field);) {
      if (field.type != WireType::bytes) continue;
      if (++entries_ > limits::entries) {
        refuse("names, attributes and other entries", limits::entries);
      }
      const auto route = std::ranges::find(routes, field.number, &Route::number);
      if (route == routes.end()) continue;
      if (route->merges) {
        const std::uint32_t bit = 1U << field.number;
        if ((merged & bit) == 0 && occurs_again(field, message)) merged |= bit;
        if ((merged & bit) != 0) continue;
      }
      growth += enter(field, kind, route->to, graphs);
    }
    return growth;
  }

  std::int64_t enter(const Field& field, MessageKind from, MessageKind to, int graphs) {
    if (to == MessageKind::node && ++nodes_ > limits::nodes) refuse("nodes", limits::nodes);
    if (to == MessageKind::graph && graphs++ > limits::graph_depth) {
      throw Error(fmt::format(
          "its subgraphs are nested past the limit of {} levels, the most that protobuf reads, so "
          "no runtime loads it either. Export it with less nested control flow",
          limits::graph_depth));
    }

    // The new length comes before the edits inside, but is known only after them.
    const std::size_t length_edit = edits_.size();
    edits_.push_back({.removed = {field.tag_end, field.body.begin}});
    std::int64_t growth = 0;
    if (to == MessageKind::tensor) {
      editor_(field.body, from == MessageKind::sparse_tensor, edits_);
      growth = total_growth(std::span(edits_).subspan(length_edit + 1));
    } else {
      growth = walk(to, field.body, graphs);
    }
    if (edits_.size() == length_edit + 1) {
      edits_.pop_back();
      return 0;
    }
    edits_[length_edit].text = encode_varint(field.body.size() + growth);
    return growth + edits_[length_edit].growth();
  }

  bool occurs_again(const Field& first, Range message) {
    Field field;
    for (FieldReader later(source_, {first.whole.end, message.end}); later.next(field);) {
      if (field.is(first.number, WireType::bytes)) return true;
    }
    return false;
  }

  [[noreturn]] static void refuse(std::string_view what, std::uint64_t limit) {
    throw Error(fmt::format("it is past the limit of {} {}. Split it into smaller models",
                            fmt::group_digits(limit), what));
  }

  Source& source_;
  const TensorEditor& editor_;
  Splices edits_;
  std::uint64_t nodes_ = 0;
  std::uint64_t entries_ = 0;
};

}  // namespace

Splices edit_tensors(Source& model, const TensorEditor& editor) {
  return TensorWalk(model, editor).run();
}

std::uint64_t size_after(const Source& model, const Splices& edits) {
  return model.size() + total_growth(edits);
}

}  // namespace onnx_fix::io
