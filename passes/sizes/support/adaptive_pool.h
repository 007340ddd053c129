#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "lib/builder/builder.h"

namespace onnx_fix::passes {

/// An adaptive pool as the exporter writes it for the example's size: a pool whose kernel is its
/// stride, or else gathered windows that are added up.
struct AdaptivePool {
  Value input;
  bool is_max = false;
  /// How many of the last axes it pools.
  std::size_t axes = 0;
  /// Whether the node's source surely is an adaptive pool. Its line of code may hold a plain one.
  bool is_certain = false;
};

/// Whether --assume gives the node an output size, and how it selects the node.
enum class Assumed : std::uint8_t { no, by_glob, by_name };

/// The pool that ends in this node. An assumption makes a pool without a recorded source count too.
/// One that names the node also does so where the recorded line shows no pool.
std::optional<AdaptivePool> adaptive_pool_at(Node node, Assumed assumed = Assumed::no);

/// PyTorch's adaptive pooling along one axis of a tensor of known rank, for any size.
Value pool_adaptively(Builder& b, Value x, std::int64_t axis, std::int64_t count, bool is_max);

}  // namespace onnx_fix::passes
