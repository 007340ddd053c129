#pragma once

#include "lib/rewrite/rewriter.h"

namespace onnx_fix {

/// `rw.replace` for a value that had the wrong element type. Of the nodes that the rule has
/// built, only the producer of `with` may read `old`.
///
/// The new type goes on through each consumer that expected it, whose other operands are cast to
/// match, and out of subgraphs and functions into the model's outputs. A consumer that expected the
/// old type gets a Cast back. That happens where an optimizer took the user's own conversion for a
/// no-op and deleted it; the consumer's recorded call, or the graph's signature, still names the
/// conversion. With no such record, the type goes on until it meets an operand that is computed in
/// the old one.
///
/// Returns null, or a node that expected the new type and cannot be given it. The rule must then
/// not return `fixed`.
[[nodiscard]] Node retype(Rewriter& rw, Value old, Value with);

/// Gives `with` to the graph's output alone. The consumers of `output` keep it.
void replace_output(Rewriter& rw, Value output, Value with);

}  // namespace onnx_fix
