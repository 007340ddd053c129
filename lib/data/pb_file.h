#pragma once

#include <string>

#include "lib/data/array.h"
#include "lib/data/interface.h"

namespace onnx_fix::verify {

/// An input_N.pb or output_N.pb. Only the port tells which of TensorProto, SequenceProto and
/// OptionalProto the bytes are. The name is the file's own, and may be empty. Throws Error.
Datum read_pb(const std::string& bytes, const Port& port);

/// The bytes that read_pb() reads.
std::string write_pb(const Datum& datum, const Port& port);

}  // namespace onnx_fix::verify
