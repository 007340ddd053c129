#include "passes/support/pool_windows.h"

#include <algorithm>

namespace onnx_fix::passes::calls {

bool are_plausible(const Ints& values, std::size_t count, std::int64_t least) {
  constexpr std::int64_t most = 1 << 30;  // so that products cannot overflow
  return values.size() == count &&
         std::ranges::all_of(values, [&](std::int64_t v) { return v >= least && v <= most; });
}

std::optional<PoolWindows> PoolWindows::of(Node pool) {
  PoolWindows windows;
  windows.kernel = pool.ints_attr("kernel_shape").value_or(Ints{});
  const std::size_t rank = windows.kernel.size();
  windows.strides = pool.ints_attr("strides").value_or(Ints(rank, 1));
  windows.pads = pool.ints_attr("pads").value_or(Ints(2 * rank, 0));
  windows.ceil_mode = pool.int_attr("ceil_mode") == 1;
  if (rank == 0 || windows.strides.size() != rank || windows.pads.size() != 2 * rank ||
      pool.ints_attr("dilations").value_or(Ints(rank, 1)) != Ints(rank, 1) ||
      pool.string_attr("auto_pad").value_or("NOTSET") != "NOTSET") {
    return std::nullopt;
  }
  for (std::size_t k = 0; k < 2 * rank; ++k) {
    const std::int64_t pad = windows.pads[k];
    if (pad < 0 || pad >= windows.kernel[k % rank] || windows.strides[k % rank] < 1)
      return std::nullopt;
  }
  return windows;
}

PoolWindows PoolWindows::padded_for_floor_mode() const {
  PoolWindows padded = *this;
  padded.ceil_mode = false;
  for (std::size_t k = 0; ceil_mode && k < kernel.size(); ++k) {
    // A window must start before the padding does, which bounds the padding by the kernel.
    std::int64_t& end = padded.pads[kernel.size() + k];
    end += std::min(strides[k] - 1, kernel[k] - 1 - end);
  }
  return padded;
}

double PoolWindows::area() const {
  double cells = 1;
  for (const std::int64_t size : kernel) cells *= static_cast<double>(size);
  return cells;
}

Value PoolWindows::count_cells(Builder& b, Value input, Value pooled, bool with_padding) const {
  Value cells;
  for (std::size_t k = 0; k < kernel.size(); ++k) {
    const auto axis = static_cast<std::int64_t>(k) + 2;
    const Value count = b.squeeze(b.dim(pooled, axis), {0});
    const Value index = b.op("Range", {b.integer(0), count, b.integer(1)});
    Value first = b.op("Sub", {b.mul(index, b.integer(strides[k])), b.integer(pads[k])});
    const Value last = b.add(first, b.integer(kernel[k]));
    Value limit = b.dim(input, axis);
    if (with_padding) {
      limit = b.add(limit, b.integer(pads[kernel.size() + k]));
    } else {
      first = b.op("Max", {first, b.integer(0)});
    }
    const Value along = b.sub(b.op("Min", {last, limit}), first);
    cells = cells ? b.mul(b.unsqueeze(cells, {axis - 2}), along) : along;
  }
  return cells;
}

}  // namespace onnx_fix::passes::calls
