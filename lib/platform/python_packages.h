#pragma once

#include <string>
#include <vector>

namespace onnx_fix::platform {

/// The folders in which Python packages may be installed, likeliest first: in this program's own
/// environment, on PYTHONPATH, in the active environments, in those on PATH, and the user's own.
std::vector<std::string> python_package_folders();

/// The Python of this program's own environment, or else the first on PATH. Empty if there is none.
std::string find_python();

}  // namespace onnx_fix::platform
