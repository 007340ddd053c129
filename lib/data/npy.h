#pragma once

#include <string_view>

#include "lib/data/array.h"

namespace onnx_fix::verify {

/// An array as numpy.save writes it, in either byte order and either layout. NumPy has no name for
/// bfloat16 and float8 and saves them as opaque bytes, which are read as `opaque_as`. Throws Error.
Array read_npy(std::string_view file, DType opaque_as);

}  // namespace onnx_fix::verify
