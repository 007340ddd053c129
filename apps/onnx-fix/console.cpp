#include "apps/onnx-fix/console.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <cstdio>
#include <memory>

#include "lib/platform/environment.h"
#include "lib/report/escape.h"

namespace onnx_fix::cli {
namespace {

bool is_colored(Color when, std::FILE* stream) {
  if (when != Color::automatic) return when == Color::always;
  return platform::environment_variable("NO_COLOR").empty() &&
         platform::is_capable_terminal(stream);
}

spdlog::logger make_logger(const Options& options) {
  const auto mode =
      is_colored(options.color, stderr) ? spdlog::color_mode::always : spdlog::color_mode::never;
  spdlog::logger logger("onnx-fix",
                        std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>(mode));
  logger.set_formatter(std::make_unique<spdlog::pattern_formatter>(
      "%n: %^%l%$: %v", spdlog::pattern_time_type::utc, "\n"));
  logger.set_level(options.verbose ? spdlog::level::debug : spdlog::level::warn);
  return logger;
}

spdlog::logger& the_logger() {
  // A usage error is logged before the options are known.
  static spdlog::logger logger = make_logger({});
  return logger;
}

}  // namespace

void print(std::string_view text) {
  // A failure stays on the stream, where printed_all finds it.
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
  static_cast<void>(std::fflush(stdout));
}

bool printed_all() { return std::ferror(stdout) == 0; }

bool wants_color(const Options& options) { return is_colored(options.color, stdout); }

void set_up_log(const Options& options) { the_logger() = make_logger(options); }

void log_error(std::string_view message) {
  the_logger().log(spdlog::level::err, spdlog::string_view_t(report::printable(message)));
}

void log_warning(std::string_view message) {
  the_logger().log(spdlog::level::warn, spdlog::string_view_t(report::printable(message)));
}

void log_debug(std::string_view message) {
  if (!the_logger().should_log(spdlog::level::debug)) return;
  the_logger().log(spdlog::level::debug, spdlog::string_view_t(report::printable(message)));
}

void show_status(std::string_view message) {
  if (!platform::is_capable_terminal(stderr)) return;
  // Wrapping is off meanwhile, since a second row could not be erased.
  const std::string line = "\r\x1b[K\x1b[?7l" + report::printable(message) + "\x1b[?7h";
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

}  // namespace onnx_fix::cli
