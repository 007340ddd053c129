#pragma once

#include "lib/graph/model.h"

namespace onnx_fix::torch {

/// Whether the TorchScript exporter wrote the file, and no tool has added annotations since. The
/// exporter annotates no inner value.
bool is_bare_torchscript(const Model& model);

/// Whether the nodes are those that the TorchScript exporter wrote, in its order. The nodes of one
/// call then stand together, after those of its arguments, which often tells a call from a formula
/// that the program spells out.
bool is_as_traced(const Model& model);

}  // namespace onnx_fix::torch
