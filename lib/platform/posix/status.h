#pragma once

#include <sys/stat.h>

#include "lib/platform/path.h"

namespace onnx_fix::platform {

FileStatus to_file_status(const struct stat& raw);

}  // namespace onnx_fix::platform
