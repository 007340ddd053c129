// ONNX's loss takes class numbers only, and the exporter writes it for every cross entropy.
//   SoftmaxCrossEntropyLoss(x, t)  ->  (1 - s) * Sum(-t * LogSoftmax(x)) + s * Mean(-LogSoftmax(x))

#include "passes/rule.h"

namespace onnx_fix::passes::cross_entropy_soft_target {
namespace {

/// The losses of each sample, with the class axis kept, and what their mean divides by.
struct Losses {
  Value each;
  Value total_weight;
};

class Lowering {
 public:
  Lowering(Node loss, Rewriter& rw, std::int64_t rank, double smoothing)
      : rw_(rw), loss_(loss), rank_(rank), axis_(rank == 1 ? 0 : 1), smoothing_(smoothing) {
    log_p_ = rw.op("LogSoftmax", {formulas::widened(rw, loss.input(0))}, {{"axis", axis_}});
    terms_ = rw.op("Neg", {log_p_});
    if (!loss.input(2)) return;
    weight_ = rw.cast(loss.input(2), log_p_.dtype());
    Ints along_classes(static_cast<std::size_t>(rank - axis_), 1);
    along_classes.front() = -1;
    terms_ = rw.mul(terms_, rw.op("Reshape", {weight_, rw.ints(along_classes)}));
  }

  [[nodiscard]] Value log_probabilities() const { return log_p_; }

  Losses against_probabilities() {
    const Value target = rw_.cast(loss_.input(1), log_p_.dtype());
    const Value each = smoothed(rw_.reduce("ReduceSum", rw_.mul(terms_, target), {axis_}, true));
    return {.each = each, .total_weight = rw_.cast(rw_.op("Size", {each}), each.dtype())};
  }

  Losses against_labels() {
    Value labels = rw_.cast(loss_.input(1), DType::int64);
    if (labels.rank() != rank_) labels = rw_.unsqueeze(labels, {axis_});
    const Value ignored =
        rw_.equal(labels, rw_.integer(loss_.int_attr("ignore_index").value_or(-100)));
    labels = rw_.where(ignored, rw_.integer(0), labels);
    const Value each = smoothed(rw_.op("GatherElements", {terms_, labels}, {{"axis", axis_}}));
    const Value weights = weight_ ? rw_.op("Gather", {weight_, labels}) : number(1);
    const Value zero = number(0);
    return {.each = rw_.where(ignored, zero, each),
            .total_weight = sum(rw_.where(ignored, zero, weights))};
  }

  Value reduced(const Losses& losses) {
    const std::string reduction = loss_.string_attr("reduction").value_or("mean");
    if (reduction == "none") return rw_.squeeze(losses.each, {axis_});
    return reduction == "sum" ? sum(losses.each) : rw_.div(sum(losses.each), losses.total_weight);
  }

 private:
  Value number(double value) { return rw_.scalar(value, log_p_.dtype()); }
  Value sum(Value value) { return rw_.reduce("ReduceSum", value, {}, false); }

  /// Mixes in the loss against the uniform distribution.
  Value smoothed(Value each) {
    if (smoothing_ == 0) return each;
    const Expr uniform = Expr(rw_, terms_).reduce("ReduceMean", {axis_}, true);
    return Expr(rw_, each) * (1 - smoothing_) + uniform * smoothing_;
  }

  Rewriter& rw_;
  Node loss_;
  std::int64_t rank_;
  std::int64_t axis_;
  double smoothing_;
  Value log_p_;
  Value weight_;
  Value terms_;  // -log p of every class, weighted
};

Outcome repair(Node loss, Rewriter& rw) {
  const auto site = torch::CallSite::of(loss, "aten.cross_entropy_loss");
  const auto smoothing = site && site->call().arg(5, "label_smoothing")
                             ? site->call().arg(5, "label_smoothing").number()
                             : 0.0;
  const bool is_soft = is_float(loss.input(1).dtype());
  if (!site || site->find("LogSoftmax"))
    return no_match("not a cross_entropy call that was exported as this node alone");
  if (!is_soft && smoothing == 0) return no_match("it has class numbers and no label_smoothing");

  const std::string_view fault = is_soft
                                     ? "probabilities were passed where ONNX takes class numbers"
                                     : "label_smoothing was ignored";
  if (!is_soft && site->is_patched()) return calls::possibly_patched(fault);
  if (!smoothing) return cannot_fix("{}, and the smoothing is not a constant", fault);
  if (rw.opset() < 13)
    return cannot_fix("{}, and the repair needs opset 13", fault).hint("pass --opset 13");
  const DType dtype = loss.input(0).dtype();
  const std::int64_t rank = loss.input(0).rank().value_or(0);
  if (rank < 1 || !is_float(dtype) || loss.input(1).dtype() == DType::unknown) {
    return cannot_fix("{}, and the inputs' ranks or types are not known", fault);
  }

  Lowering lowering(loss, rw, rank, *smoothing);
  const Losses losses = is_soft ? lowering.against_probabilities() : lowering.against_labels();
  rw.replace(loss.output(), rw.cast(lowering.reduced(losses), dtype));
  if (loss.output(1)) rw.replace(loss.output(1), rw.cast(lowering.log_probabilities(), dtype));
  return fixed("{}", fault);
}

}  // namespace

Rule rule() {
  return {.name = "cross-entropy-soft-target",
          .summary = "Cross entropy loses its label smoothing, or is given probabilities as labels",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"SoftmaxCrossEntropyLoss"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::cross_entropy_soft_target
