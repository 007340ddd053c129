// ONNX's STFT takes a signal of [batch, length, 1]. Old exports leave out the last axis.
//   STFT(signal, ...)  ->  STFT(Unsqueeze(signal, 2), ...)

#include "passes/rule.h"

namespace onnx_fix::passes::stft_signal_rank {
namespace {

Outcome repair(Node stft, Rewriter& rw) {
  const Value signal = stft.input(0);
  if (!stft.is("STFT") || signal.rank() != 2) return no_match("its signal does not have rank 2");
  rw.set_input(stft, 0, rw.unsqueeze(signal, {2}));
  return fixed("its signal is {}, and lacks the last axis of size 1", signal.type());
}

}  // namespace

Rule rule() {
  return {.name = "stft-signal-rank",
          .summary = "The signal of an STFT lacks its last axis",

          .ops = {"STFT"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::stft_signal_rank
