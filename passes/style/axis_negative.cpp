// Not every runtime handles an axis that counts from the back.
//   Op<axis=-1>(x)  ->  Op<axis=rank - 1>(x)

#include "passes/rule.h"

#include "passes/style/fused_forms.h"
#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_negative {
namespace {

/// Each scanned value has an axis of its own, and they are the last of `values`.
bool repair_scan_axes(Node scan, const char* attribute, const Values& values, Rewriter& rw) {
  const Ints before = scan.ints_attr(attribute).value_or(Ints{});
  if (before.size() > values.size()) return false;
  Ints after = before;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const Value scanned = values[values.size() - after.size() + i];
    if (const auto axis = axes::from_front({after[i]}, scanned.rank())) after[i] = axis->front();
  }
  if (after == before) return false;
  rw.set_attr(scan, attribute, after);
  return true;
}

Outcome repair_scan(Node scan, Rewriter& rw) {
  const bool inputs = repair_scan_axes(scan, "scan_input_axes", scan.inputs(), rw);
  const bool outputs = repair_scan_axes(scan, "scan_output_axes", scan.outputs(), rw);
  return inputs || outputs ? fixed("a scan axis counts from the back")
                           : no_match("no scan axis of a known rank is negative");
}

std::optional<Ints> read(Node node, const axes::Slot& slot) {
  if (slot.position) return node.input(*slot.position).ints();
  if (slot.name == "axes") return node.ints_attr("axes");
  const auto axis = node.int_attr("axis");
  return axis ? std::optional(Ints{*axis}) : std::nullopt;
}

/// A runtime whose operators a profile lists does not take the fused ones that optimizers build.
bool may_spare_axes(const Rewriter& rw) {
  const Profile& target = rw.profile();
  const auto names_rule = [&](const std::string& glob) {
    return glob != "*" && glob_matches(glob, rw.rule());
  };
  return !target.names_rule(rw.rule()) && (!target.operators || target.runtime == "onnxruntime") &&
         std::ranges::none_of(rw.settings().select, names_rule) &&
         std::ranges::none_of(rw.settings().extend_select, names_rule);
}

Outcome repair(Node node, Rewriter& rw) {
  if (node.is("Scan")) return repair_scan(node, rw);
  const auto slot = axes::find_slot(axes::standard_schema(node));
  const auto before = slot ? read(node, *slot) : std::nullopt;
  if (!slot || !before || std::ranges::none_of(*before, [](auto axis) { return axis < 0; })) {
    return no_match("no constant axis is negative");
  }
  if (axes::is_in_fused_form(node, *before) && may_spare_axes(rw))
    return no_match("optimizers fuse this form only if its axis is negative");
  const auto after = axes::from_front(*before, axes::counted_rank(node, before->size()));
  if (!after) return no_match("the rank is not known, or an axis is out of range");

  if (slot->position) {
    // A new constant, since other nodes may use the old one at another rank, or not as an axis.
    Tensor tensor = node.input(*slot->position).constant().value_or(Tensor{});
    tensor.ints = *after;
    rw.set_input(node, *slot->position, rw.constant(tensor));
  } else {
    rw.set_attr(node, std::string(slot->name),
                slot->name == "axes" ? AttrValue(*after) : AttrValue(after->front()));
  }
  return fixed("{} {} is {} from the front", slot->name, fmt::join(*before, ", "),
               fmt::join(*after, ", "));
}

}  // namespace

Rule rule() {
  std::vector<std::string_view> ops = axes::ops_with_axis();
  ops.emplace_back("Scan");
  return {.name = "axis-negative",
          .summary = "An axis counts from the back, which not every runtime handles",
          .plural = "negative axes",
          .severity = Severity::note,
          .is_workaround = true,
          .ops = ops,
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_negative
