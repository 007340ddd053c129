#pragma once

#include <chrono>
#include <cstddef>

#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

/// One line on stderr, if that is a terminal and there are several models.
class ProgressBar {
 public:
  ProgressBar(std::size_t total, const Options& options);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(std::size_t done);
  /// Makes way for other output, until the next show().
  void erase();

 private:
  std::size_t total_;
  bool enabled_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace onnx_fix::cli
