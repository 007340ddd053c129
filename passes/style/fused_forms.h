#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::axes {

/// Whether the node is a part of an attention, a norm or a rotary embedding, and has the negative
/// axis by which optimizers recognise that form.
bool is_in_fused_form(Node node, const Ints& axes);

}  // namespace onnx_fix::passes::axes
