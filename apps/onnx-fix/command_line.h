#pragma once

#include <optional>

#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

/// The configuration file's settings, overridden by the command line's. Nothing if the help or the
/// version was asked for and has been printed. Throws Error.
std::optional<Options> parse_command_line(int argc, const char* const* argv);

}  // namespace onnx_fix::cli
