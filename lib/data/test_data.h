#pragma once

#include <string>
#include <vector>

#include "lib/data/array.h"
#include "lib/data/interface.h"

namespace onnx_fix::verify {

/// Reads an .npz, a folder of them, a folder of test_data_set_N folders, or one such folder. Every
/// datum has the name of its port or inner value. Throws Error unless each file and array has a
/// place and each input is given.
std::vector<DataSet> read_test_data(const std::string& path, const Interface& interface);

}  // namespace onnx_fix::verify
