// ONNX Runtime ignores `onesided` in an inverse DFT.
//   DFT<inverse, onesided>(bins)  ->  the real part of DFT<inverse>(bins * [1, 2, ..., 2, 1])

#include "passes/rule.h"

namespace onnx_fix::passes::irfft_unsupported {
namespace {

/// How often each bin stands in the whole spectrum of n points: the first and the Nyquist bin once,
/// those between twice, and any beyond not at all.
Value multiplicities(Rewriter& rw, Value bins, Value n) {
  const Expr k = Op("Range", {0, Expr(rw, bins), 1});
  return Sign(k) + Sign(n - (k + k));
}

// The missing half of the spectrum is the conjugate of the given one, so it only doubles the real
// part of the result.
Outcome repair(Node dft, Rewriter& rw) {
  if (dft.int_attr("inverse") != 1 || dft.int_attr("onesided") != 1)
    return no_match("it is no inverse real DFT");
  const Value spectrum = dft.input(0);
  const std::int64_t rank = std::ssize(sizes::of(spectrum).dims(spectrum).value_or(sizes::Dims{}));
  const auto axes = dft.input(2) ? dft.input(2).ints()
                                 : Ints{dft.int_attr("axis").value_or(rw.opset() < 20 ? 1 : -2)};
  if (!axes || axes->size() != 1 || axes->front() < -rank || axes->front() >= rank ||
      !is_float(spectrum.dtype())) {
    return cannot_fix(
        "ONNX Runtime ignores onesided in an inverse DFT, and this one's axis or type is not "
        "known");
  }
  const std::int64_t axis = axes->front() < 0 ? axes->front() + rank : axes->front();

  const Value bins = rw.squeeze(rw.dim(spectrum, axis), {0});
  const Value n = dft.input(1) ? rw.cast(dft.input(1), DType::int64)
                               : rw.sub(rw.add(bins, bins), rw.integer(2));
  Ints along_axis(static_cast<std::size_t>(rank - axis), 1);
  along_axis.front() = -1;
  const Value weights = rw.cast(multiplicities(rw, bins, n), spectrum.dtype());
  const Value doubled = rw.mul(spectrum, rw.op("Reshape", {weights, rw.ints(along_axis)}));
  const Value signal = rw.copy(dft, {doubled, n}, {{"onesided", std::int64_t{0}}});
  rw.replace(dft.output(), rw.slice(signal, rw.ints({0}), rw.ints({1}), {rank - 1}));
  return fixed(
      "ONNX Runtime 1.26 runs an inverse real DFT as a complex one, and gives half the "
      "signal");
}

}  // namespace

Rule rule() {
  return {.name = "irfft-unsupported",
          .summary = "An inverse real DFT, which ONNX Runtime runs as a complex one",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"DFT"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::irfft_unsupported
