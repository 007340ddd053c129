#pragma once

#include <cstdint>

/// What a model may hold. docs/large-models.md states these for users.
namespace onnx_fix::io::limits {

/// The most that protobuf parses: 2 GiB, less the margin that its parser reads ahead.
inline constexpr std::uint64_t message_bytes = (std::uint64_t{1} << 31U) - 17;
/// How deep protobuf lets messages nest.
inline constexpr int message_depth = 100;
/// Subgraphs within subgraphs. Each takes three levels of messages, so no runtime loads more.
inline constexpr int graph_depth = 31;
inline constexpr std::uint64_t nodes = 2'000'000;
/// Names, attributes, tensors and the like. An entry of two bytes in a file can take hundreds in
/// memory.
inline constexpr std::uint64_t entries = 32'000'000;

}  // namespace onnx_fix::io::limits
