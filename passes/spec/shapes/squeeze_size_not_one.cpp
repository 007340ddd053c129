// PyTorch's squeeze keeps a dimension whose size is not 1, and ONNX's fails.
//   Squeeze(x, axes)  ->  Squeeze(x, the axes whose size is 1)

#include "passes/rule.h"

namespace onnx_fix::passes::squeeze_size_not_one {
namespace {

/// torch.export keeps a dimension whose size is dynamic, and traces the rest of the model with it.
bool was_traced_as_kept(Node squeeze) {
  if (!torch::call_head(squeeze).is("aten.squeeze")) return false;
  const auto traced = squeeze.output().declared_type();
  return traced && traced->shape && std::ssize(*traced->shape) == squeeze.input(0).rank();
}

/// Both exporters write Squeeze inside other calls too, and TorchScript leaves out a squeeze that
/// does nothing.
bool is_squeeze_call(Node squeeze) {
  const torch::CallHead head = torch::call_head(squeeze);
  return head ? head.target.find("squeeze") != std::string_view::npos
              : torch::name_stem(squeeze.name()) == "node_squeeze";
}

Outcome repair(Node squeeze, Rewriter& rw) {
  const Value x = squeeze.input(0);
  const auto axes = squeeze.axes();
  const auto rank = x.rank();
  if (!axes || axes->empty() || !rank)
    return no_match("it has no constant axes, or the input's rank is not known");
  const std::int64_t limit = std::max<std::int64_t>(*rank, 1);
  if (std::ranges::any_of(*axes, [&](std::int64_t a) { return a < -limit || a >= limit; })) {
    return no_match("an axis is out of range");
  }

  Ints removable = *axes;
  std::erase_if(removable, [&](std::int64_t a) { return *rank == 0 || x.dim(a).value_or(1) != 1; });
  if (removable != *axes) {
    rw.replace(squeeze.output(),
               removable.empty() ? rw.op("Identity", {x}) : rw.squeeze(x, removable));
    // Anywhere else this may equally be the symptom of a wrong shape upstream.
    return fixed("squeezes a dimension of {} that does not have size 1", x.type())
        .unsafe(!is_squeeze_call(squeeze));
  }

  if (axes->size() != 1 || x.dim(axes->front()) || !was_traced_as_kept(squeeze))
    return no_match("each axis has size 1, as far as the file shows");
  rw.replace(squeeze.output(), rw.op("Identity", {x}));
  return fixed(
             "removes dynamic dimension {} of {}, which the rest of the graph expects to be kept; "
             "it fails unless the size is 1",
             axes->front(), x.type())
      .by(Evidence::recorded_call)
      .changing_results()
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "squeeze-size-not-one",
          .summary = "Squeeze names a dimension whose size is not 1",
          .ops = {"Squeeze"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::squeeze_size_not_one
