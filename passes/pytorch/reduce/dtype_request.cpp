#include "passes/pytorch/reduce/dtype_request.h"

#include <algorithm>
#include <array>

#include "lib/provenance/fx_name.h"
#include "lib/provenance/half_conversion.h"
#include "lib/provenance/recorded_call.h"

namespace onnx_fix::passes::mean {
namespace {

struct Function {
  std::string_view op;
  std::string_view name;
};

// `aten_mean` is the exporter's own function, in a file where it was not inlined.
constexpr std::array<Function, 7> functions_with_dtype{{{"ReduceMean", "mean"},
                                                        {"aten_mean", "mean"},
                                                        {"ReduceSum", "sum"},
                                                        {"ReduceProd", "prod"},
                                                        {"CumSum", "cumsum"},
                                                        {"Softmax", "softmax"},
                                                        {"LogSoftmax", "log_softmax"}}};

/// The `dtype=` of the node's recorded call, if that is a call of `function`.
std::optional<DType> recorded_dtype(Node node, std::string_view function) {
  const torch::CallHead head = torch::call_head(node);
  // Few calls name a type, and this avoids parsing the others.
  if (head.arguments.find("torch.") == std::string_view::npos) return std::nullopt;
  if (!head.is(fmt::format("aten.{}", function)) &&
      !head.is(fmt::format("aten.special_{}", function))) {
    return std::nullopt;
  }
  const auto call = torch::recorded_call(node);
  if (!call) return std::nullopt;
  return (function.ends_with("softmax") ? call->arg(2, "dtype") : call->keyword("dtype")).dtype();
}

/// The exporter names a call's last node, and its value, after the call. The others get numbers.
bool is_named_as_one_call(Node node, Node cast) {
  const std::string_view function = function_name(node);
  const std::string_view name = torch::name_stem(cast.name());
  return torch::name_stem(node.output().name()) == "val" &&
         (torch::name_stem(cast.output().name()) == function ||
          (name.starts_with("node_") && name.substr(5) == function));
}

/// Whether a Cast without a recorded call could be a `dtype=` that was applied after the reduction,
/// and changes the result.
bool may_be_late(Node node, Node cast, DType to) {
  // Both exporters convert first for the others, and the TorchScript one does for a mean too.
  const bool traced = node.name().starts_with('/') || node.name().starts_with("ReduceMean_");
  const bool exported_late = node.is("ReduceMean") ? !traced : node.op().ends_with("Softmax");
  const bool users_own = cast.name().find("_to_copy") != std::string_view::npos ||
                         torch::names_conversion(cast.output().name());
  const DType from = node.input(0).dtype();
  return exported_late && !users_own && cast.is_as_exported() && node.output().only_consumer() &&
         is_float(to) && (!is_float(from) || holds_exactly(to, from));
}

std::optional<Evidence> evidence_of_late_cast(Node node, Node cast, DType to) {
  if (torch::call_head(cast) || torch::call_head(node)) {
    if (recorded_dtype(cast, function_name(node)) != to) return std::nullopt;
    return Evidence::recorded_call;
  }
  if (is_named_as_one_call(node, cast)) return Evidence::exporter_name;
  if (may_be_late(node, cast, to)) return Evidence::guess;
  return std::nullopt;
}

/// Whether the function computes in the type of its input, as the exporter's `aten_mean` does.
bool is_plain_function(Graph callee) {
  return callee && std::ranges::all_of(callee.nodes(), [](Node node) { return !node.input(1); });
}

/// Whether the recorded float32 is stale, because the model was converted to half precision after
/// the export. The exporters drop a dtype= only from a mean without a dim, and only in the versions
/// that do not number that mean's value.
bool is_out_of_date(Node node, DType recorded) {
  if (recorded != DType::float32 || !is_half(node.input(0).dtype())) return false;
  return torch::call_head(node).target != "aten.mean.default" ||
         torch::name_stem(node.output().name()) == "val" ||
         torch::was_converted_to_half(node.graph().model());
}

DType cast_target(Node cast) {
  return cast.is("Cast") ? dtype_from_onnx(cast.int_attr("to").value_or(0)) : DType::unknown;
}

}  // namespace

std::vector<std::string_view> ops_with_dtype() {
  std::vector<std::string_view> ops(functions_with_dtype.size());
  std::ranges::transform(functions_with_dtype, ops.begin(), &Function::op);
  return ops;
}

std::string_view function_name(Node node) {
  for (const Function& function : functions_with_dtype) {
    if (node.op() == function.op && (node.domain().empty() || is_plain_function(node.callee())))
      return function.name;
  }
  return {};
}

std::vector<DTypeRequest> dtype_requests(Node node, const Rewriter& rw) {
  const Node next = node.output().only_consumer();
  auto assumed = rw.assumed(node).dtype;
  if (!assumed && next.is("Cast")) assumed = rw.assumed(next).dtype;
  if (assumed) {
    return {{*assumed, Evidence::assumption, cast_target(next) == *assumed ? next : Node{}}};
  }

  std::vector<DTypeRequest> requests;
  for (const Use use : node.output().uses()) {
    const DType to = cast_target(use.node);
    if (to == DType::unknown) continue;
    if (const auto evidence = evidence_of_late_cast(node, use.node, to)) {
      requests.push_back({to, *evidence, use.node});
    }
  }
  if (!requests.empty()) return requests;
  const auto dropped = recorded_dtype(node, function_name(node));
  if (dropped && !is_out_of_date(node, *dropped)) {
    requests.push_back({*dropped, Evidence::recorded_call, {}});
  }
  return requests;
}

}  // namespace onnx_fix::passes::mean
