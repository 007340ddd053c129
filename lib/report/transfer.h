#pragma once

#include <string>
#include <string_view>

#include "lib/report/report.h"

namespace onnx_fix::report {

// How a worker process hands a report to its parent. Unlike JSON it keeps every byte of a name.
std::string pack(FileReport file);
FileReport unpack(std::string_view bytes);

}  // namespace onnx_fix::report
