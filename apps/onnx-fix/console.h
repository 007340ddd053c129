#pragma once

#include <string_view>

#include "apps/onnx-fix/options.h"

// Findings go to stdout, and logs to stderr.

namespace onnx_fix::cli {

void print(std::string_view text);
/// Whether everything printed so far was written.
bool printed_all();

/// Whether stdout is coloured.
bool wants_color(const Options& options);

void set_up_log(const Options& options);
// A message is one line, and may hold any bytes.
void log_error(std::string_view message);
void log_warning(std::string_view message);
void log_debug(std::string_view message);
/// Shows a line on stderr until the next call, if that is a terminal. An empty one erases it.
void show_status(std::string_view message);

}  // namespace onnx_fix::cli
