#include "apps/onnx-fix/progress_bar.h"

#include <fmt/format.h>

#include <cstdio>

#include "lib/platform/environment.h"

namespace onnx_fix::cli {

// Under -v the workers log to stderr at any moment, and would tear the line.
ProgressBar::ProgressBar(std::size_t total, const Options& options)
    : total_(total),
      enabled_(total > 1 && !options.quiet && !options.verbose &&
               platform::is_capable_terminal(stderr)) {
  show(0);
}

void ProgressBar::show(std::size_t done) {
  using namespace std::chrono_literals;
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (visible_ && now - drawn_ < 20ms) return;
  constexpr std::size_t width = 24;
  // Wrapping is off meanwhile, or on a narrow terminal each bar would leave a line behind.
  const std::string line =
      fmt::format("\r\x1b[?7l[{:<{}}] {}/{} models\x1b[?7h",
                  std::string(width * done / total_, '#'), width, done, total_);
  static_cast<void>(std::fputs(line.c_str(), stderr));
  visible_ = true;
  drawn_ = now;
}

void ProgressBar::erase() {
  if (visible_) static_cast<void>(std::fputs("\r\x1b[K", stderr));
  visible_ = false;
}

}  // namespace onnx_fix::cli
