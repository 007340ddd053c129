// The target's device lacks a node, which then runs on the CPU between two copies.
//   Sum(a, b, c)  ->  Add(Add(a, b), c)

#include "passes/rule.h"

#include "lib/graph/edit.h"
#include "lib/legalize/node_form.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::kernel_falls_back {
namespace {

/// Each node is a launch on the device, so many of them cost more than the copies.
bool is_cheap(const Rewriter& rw) {
  constexpr int most_nodes = 24;
  return std::ranges::count_if(rw.built(), [](Node node) {
           return !edit::is_removed(node) && !needs_no_device(node);
         }) <= most_nodes;
}

Outcome repair(Node node, Rewriter& rw) {
  const Profile* device = rw.profile().device.get();
  if (device == nullptr || node.fault() != nullptr) return no_match("the target has no device");
  const Objections objections = device->check(node);
  const auto objection = std::ranges::find_if(objections, &Objection::only_falls_back);
  if (objection == objections.end()) return no_match("it stays on the device, or computes sizes");
  if (!rw.profile().check(node).empty()) return no_match("it does not run on the CPU either");

  const std::string fault = device->describe(*objection, node);
  const Legalized legalized = Legalizer(*device, lowerings::all())
                                  .legalize(node, node.inputs(), rw, {.may_be_inexact = false});
  if (legalized && is_cheap(rw)) {
    rw.replace_node(node, legalized.results, legalized.copy);
    return fixed("{}; other nodes keep it on the device", fault);
  }
  const bool is_ours = node != node.origin() && node.name() != node.origin().name();
  return cannot_fix(
      "{}, so {} runs on the CPU", fault,
      is_ours ? fmt::format("\"{}\", a part of its repair,", display_name(node)) : "it");
}

}  // namespace

Rule rule() {
  return {.name = "kernel-falls-back",
          .summary = "The target's device lacks a node, which then runs on the CPU",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_node = repair};
}

}  // namespace onnx_fix::passes::kernel_falls_back
