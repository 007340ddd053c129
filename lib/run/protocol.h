#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "lib/data/array.h"

// What onnx-fix and a runtime's process say to each other, as platform::pack lays it out. That
// process first sends its title, and then answers each request. runners/host.py speaks this too.

namespace onnx_fix::verify {

/// With a path it loads that model in place of the last. Without one it runs the model.
struct Request {
  std::string path;
  /// Whether ONNX Runtime may fuse and remove nodes, as it does by default.
  bool optimizes = true;
  /// All the model's outputs, in order.
  std::vector<std::string> outputs;
  std::vector<Datum> inputs;
};

struct Reply {
  enum class Kind : std::uint8_t {
    done,
    /// The runtime refuses the model or the inputs.
    failed,
    /// The runner breaks its contract. The text is a clause about it.
    broken,
    /// The runner's runtime is not installed.
    absent,
    /// The runner is a parser, and computes nothing.
    only_loads,
  };
  Kind kind = Kind::done;
  std::string text;
  std::vector<Datum> values;
};

inline auto members_of(Request& r) { return std::tie(r.path, r.optimizes, r.outputs, r.inputs); }
inline auto members_of(Reply& r) { return std::tie(r.kind, r.text, r.values); }

}  // namespace onnx_fix::verify
