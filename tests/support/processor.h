#pragma once

namespace onnx_fix::testing {

/// ONNX Runtime has other kernels there.
#ifdef __aarch64__
inline constexpr bool is_arm = true;
#else
inline constexpr bool is_arm = false;
#endif

}  // namespace onnx_fix::testing
