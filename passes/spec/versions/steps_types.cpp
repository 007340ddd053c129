#include <algorithm>
#include <vector>

#include "lib/graph/versions.h"
#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::versions {
namespace {

bool any_operand(Node node, bool (*test)(Value)) {
  return std::ranges::any_of(node.inputs(), test) || std::ranges::any_of(node.outputs(), test);
}

}  // namespace

void tensors_only(Draft& draft) {
  require(!any_operand(draft.node(), [](Value v) { return v.type().kind == Type::Kind::other; }),
          "it takes only tensors there");
}

void no_optionals(Draft& draft) {
  require(!any_operand(draft.node(), is_optional), "optional values need opset 16");
}

void optionals_only(Draft& draft) {
  require(is_optional(draft.node().input(0)), "an input that is not optional needs opset 18");
}

void constant_as_tensor(Draft& draft) {
  if (draft.has_attr("value") || draft.has_attr("sparse_value")) return;
  for (const std::string& name : draft.attr_names()) {
    Tensor tensor;
    if (name == "value_int") {
      tensor = Tensor::of_ints(DType::int64, {}, {draft.get_int(name, 0)});
    } else if (name == "value_float") {
      tensor = Tensor::of_reals(DType::float32, {}, {draft.get(name, 0.0F)});
    } else if (name == "value_ints") {
      const auto all = draft.get(name, Ints{});
      tensor = Tensor::of_ints(DType::int64, {std::ssize(all)}, all);
    } else if (name == "value_floats") {
      const auto all = draft.get(name, std::vector<float>{});
      tensor = Tensor::of_reals(DType::float32, {std::ssize(all)}, {all.begin(), all.end()});
    } else if (name == "value_string") {
      tensor = {.dtype = DType::string, .strings = {draft.get_string(name, "")}};
    } else if (name == "value_strings") {
      const auto all = draft.get(name, std::vector<std::string>{});
      tensor = {.dtype = DType::string, .dims = {std::ssize(all)}, .strings = all};
    } else {
      continue;
    }
    draft.set_attr("value", tensor);
    draft.remove_attr(name);
  }
}

void pow_with_one_type(Draft& draft) {
  const DType base = draft.node().input(0).dtype();
  const DType given = draft.node().input(1).dtype();
  if (!is_float(base) || given == base) return;
  const auto exponent = draft.node().input(1).constant();
  if (exponent && exponent->cast(base).cast(given) == *exponent) {
    draft.set_input(1, draft.rw().constant(exponent->cast(base)));
  } else if (holds_exactly(base, given)) {
    draft.set_input(1, draft.rw().cast(draft.input(1), base));
  }
}

void quantize_per_tensor(Draft& draft) {
  const auto scales = draft.node().input(1).static_shape();
  require(scales == Ints{} || scales == Ints{1}, "a scale for each channel needs opset 13");
  draft.remove_attr("axis");
}

// Where the type has no infinity and no negative zero, opset 24 saturates what older ones make NaN.
void cast_of_finite_values(Draft& draft) {
  const DType from = draft.node().input(0).dtype();
  const DType to = draft.node().output().dtype();
  if (to != DType::float8e4m3fnuz && to != DType::float8e5m2fnuz) return;
  if (draft.get_int("saturate", 1) == 0 || is_integer(from) || from == DType::boolean) return;
  draft.assume("its input is never infinite");
}

void optionals_of_first_types(Draft& draft) {
  for (const Value value : {draft.node().input(0), draft.node().output()}) {
    const DType dtype = innermost_dtype(value);
    require(dtype < DType::bfloat16, fmt::format("an optional of {} needs opset 28", dtype));
  }
}

void indices_as_int64(Draft& draft) {
  draft.set_input(1, draft.rw().cast(draft.input(1), DType::int64));
}

}  // namespace onnx_fix::passes::versions
