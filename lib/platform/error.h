#pragma once

#include <stdexcept>

namespace onnx_fix {

/// Something the user can act on. The message gives the cause and what to do; the caller adds the
/// model's path.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bug in onnx-fix. The model that was being repaired must not be written.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace onnx_fix
