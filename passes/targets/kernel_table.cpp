#include "passes/targets/kernel_table.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "passes/spec/versions/runtime_limits.h"

namespace onnx_fix::passes {
namespace kernel_table {
namespace {

struct KernelGap {
  std::string_view op;
  std::string_view parameter;
  int first_opset;
  int last_opset;
  int last_release;
  std::uint32_t dtypes;
};

constexpr std::uint32_t bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

constexpr auto b8 = bit(DType::boolean);
constexpr auto i8 = bit(DType::int8);
constexpr auto i16 = bit(DType::int16);
constexpr auto i32 = bit(DType::int32);
constexpr auto i64 = bit(DType::int64);
constexpr auto u8 = bit(DType::uint8);
constexpr auto u16 = bit(DType::uint16);
constexpr auto u32 = bit(DType::uint32);
constexpr auto u64 = bit(DType::uint64);
constexpr auto f16 = bit(DType::float16);
constexpr auto bf16 = bit(DType::bfloat16);
constexpr auto f32 = bit(DType::float32);
constexpr auto f64 = bit(DType::float64);

#include "passes/targets/kernel_table.inc"
static_assert(std::ranges::is_sorted(kernel_gaps, {}, &KernelGap::op));

/// A release that was not probed is taken to lack what the one before it lacks.
int probed_release(const Settings& settings) {
  const auto wanted = settings.target_release;
  if (!wanted || wanted->major > 1) return probed_releases.back();
  const auto* after = std::ranges::upper_bound(probed_releases, wanted->minor);
  return after == probed_releases.begin() ? *after : *std::prev(after);
}

/// Likewise, a later opset is taken to lack what the release's newest lacks.
bool has_kernel(int release, int newest_opset, Node node, const Schema::Formal& formal,
                DType dtype) {
  const auto covers = [&](const KernelGap& gap) {
    if ((gap.dtypes & bit(dtype)) == 0 || release > gap.last_release) return false;
    const int opset = node.graph().opset().value_or(0);
    return gap.parameter == formal.type_parameter && gap.first_opset <= opset &&
           std::min(opset, newest_opset) <= gap.last_opset;
  };
  const auto gaps = std::ranges::equal_range(kernel_gaps, node.op(), {}, &KernelGap::op);
  return !node.domain().empty() || std::ranges::none_of(gaps, covers);
}

}  // namespace
}  // namespace kernel_table

Accepts onnxruntime_kernels(const Settings& settings) {
  const int release = kernel_table::probed_release(settings);
  const int newest = versions::release_limits({1, release}).opset;
  return [release, newest](Node node, const Schema::Formal& formal, DType dtype) {
    return formal.allows(dtype) && kernel_table::has_kernel(release, newest, node, formal, dtype);
  };
}

}  // namespace onnx_fix::passes
