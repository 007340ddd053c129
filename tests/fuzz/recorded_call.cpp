// Any text, as a node's recorded call and as its stack trace.

#include "lib/provenance/recorded_call.h"

#include <cstdlib>

#include "lib/platform/error.h"
#include "lib/provenance/source_line.h"

namespace {

using namespace onnx_fix;

void read_every_way(const torch::Argument& argument, std::size_t depth) {
  if (depth > torch::max_call_nesting + 1) std::abort();
  static_cast<void>(argument.boolean());
  static_cast<void>(argument.dtype());
  if (argument.integer() && !(argument.number() && argument.ints())) std::abort();
  static_cast<void>(argument.number());
  static_cast<void>(argument.ints());
  for (const auto& item : argument.items) read_every_way(item, depth + 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  static_cast<void>(users_frame(text));
  const torch::CallHead head = torch::parse_call_head(text);
  std::optional<torch::Call> call;
  try {
    call = torch::parse_call(text);
  } catch (const Error&) {
    return 0;  // past a limit
  }
  if (!call) return 0;
  if (call->name != head.name || call->target != head.target) std::abort();
  for (const auto& argument : call->args) read_every_way(argument, 0);
  for (const auto& [key, argument] : call->kwargs) read_every_way(argument, 0);
  return 0;
}
