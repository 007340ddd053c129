#pragma once

#include <string>

namespace onnx_fix::platform {

/// Gives an open file the access control list and the other extended attributes of the file at
/// `from`. False if the list could not be made the same; errno says why.
bool copy_extended_attributes(const std::string& from, int to);

}  // namespace onnx_fix::platform
