// The same operator in a plainer form, for runtimes that take only some of its forms.

#include "passes/lowerings/forms.h"

#include "lib/sizes/sizes.h"
#include "passes/lowerings/lowerings.h"
#include "passes/lowerings/window.h"

namespace onnx_fix::passes::lowerings {
namespace {

bool is_empty(Value value) {
  const Ints shape = value.static_shape().value_or(Ints{});
  return std::ranges::count(shape, 0) > 0;
}

}  // namespace

Results first_output_only(Site& s) {
  require_form(s.node.outputs().size() > 1 && s.integer("training_mode") == 0,
               "it has no further output that could be left out");
  return s.b.op(s.node.op(), s.inputs(), s.attributes());
}

// An empty result is a constant, and so is a sum or a product of no terms.
Results result_of_nothing(Site& s) {
  const Value y = s.node.output();
  const auto shape = y.static_shape();
  if (!shape || s.node.is("Constant") || s.node.outputs().size() != 1 || !is_ordinary(y.dtype()) ||
      s.node.schema() == nullptr)
    throw OtherForm("the shape of its result is not fixed");
  if (is_empty(y)) return s.b.constant(Tensor{.dtype = y.dtype(), .dims = *shape});
  const bool is_sum = s.node.is("ReduceSum") || s.node.is("ReduceL1") || s.node.is("ReduceL2") ||
                      s.node.is("ReduceSumSquare") || s.node.is("MatMul");
  require_form(is_empty(s.x) && (is_sum || s.node.is("ReduceProd")),
               "it is no sum or product of an empty tensor");
  const double element = is_sum ? 0 : 1;
  return shape->empty() ? s.b.scalar(element, y.dtype())
                        : s.b.full(s.b.ints(*shape), element, y.dtype());
}

Results concat_without_empty(Site& s) {
  Values parts = s.inputs();
  const auto adds_nothing = [&](Value part) { return part.dim(s.integer("axis")) == 0; };
  require_form(std::erase_if(parts, adds_nothing) > 0 && !parts.empty(),
               "it has no empty part to drop");
  return s.b.concat(parts, s.integer("axis"));
}

Results fill_of_scalar(Site& s) {
  require_form(s.x->static_shape() == Ints{0}, "its result is no scalar");
  Tensor element = s.get("value", Tensor::of_reals(DType::float32, {1}, {0}));
  require(element.size() == 1, "its value is not one number");
  element.dims.clear();
  return s.b.constant(element);
}

Results vector_as_matrix(Site& s) {
  require_form(s.rank() == 1 && s.axis(s.integer("axis")) == 0, "its input is no vector");
  const Value row = s.b.unsqueeze(s.x, {0});
  return s.b.squeeze(s.b.copy(s.node, {row}, {{"axis", std::int64_t{1}}}), {0});
}

Results reduce_scalar_as_vector(Site& s) {
  require_form(s.rank() == 0 && s.list("axes").empty(), "its input is no scalar");
  return s.x.unsqueeze({0}).reduce(s.node.op(), {0}, false);
}

Results matmul_of_vectors(Site& s) {
  require_form(s.rank() == 1 && s.input(1)->rank() == 1, "its operands are not both vectors");
  return MatMul(s.x.unsqueeze({0}), s.input(1).unsqueeze({1})).squeeze({0, 1});
}

Results cumulative_sum_by_scalar_axis(Site& s) {
  const Ints axes = s.list("axis");
  require_form(s.input(1)->rank() == 1 && axes.size() == 1, "its axis is no vector");
  return s.b.copy(s.node, {s.x, s.b.integer(axes.front())});
}

Results pow_in_one_type(Site& s) {
  const DType exponent = s.input(1)->dtype();
  require_form(is_float(s.dtype()) && exponent != s.dtype() && exponent != DType::unknown,
               "its exponent has the type of its base, or that is no float");
  const bool is_double = s.dtype() == DType::float64 || exponent == DType::float64;
  const DType common = is_double ? DType::float64 : DType::float32;
  return Pow(s.x.to(common), s.input(1).to(common)).to(s.dtype());
}

// Negative pads crop first, and the others then extend what is left.
Results pad_after_slice(Site& s) {
  Ints pads = s.list("pads");
  const Ints axes = s.input(3) ? s.list("axes") : counting(0, s.rank());
  require_form(s.version() >= 11 && pads.size() == 2 * axes.size() &&
                   std::ranges::any_of(pads, [](auto pad) { return pad < 0; }),
               "it has no negative pads among its inputs");
  Value result = s.x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto before = pads[i];
    const auto after = pads[i + axes.size()];
    if (before >= 0 && after >= 0) continue;
    require(std::min(before, after) >= -max_table_size, "its pads are very large");
    const auto cut = std::max<std::int64_t>(-before, 0) + std::max<std::int64_t>(-after, 0);
    require((before <= 0 && after <= 0) || cut < s.x->dim(axes[i]).value_or(cut + 1),
            "it crops its own padding");
    const auto end = after < 0 ? after : to_the_end;
    result = s.b.slice(result, s.b.ints({std::max<std::int64_t>(-before, 0)}), s.b.ints({end}),
                       {axes[i]});
  }
  for (auto& pad : pads) pad = std::max<std::int64_t>(pad, 0);
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return result;
  return s.b.copy(s.node, {result, s.b.ints(pads)});
}

bool mask_has_one_row(Node attention) {
  const Value mask = attention.input(3);
  if (!mask) return false;
  const auto is_one_row = [](Value value) {
    if (const auto rows = value.dim(-2)) return rows == 1;
    return sizes::of(value).dim(value, -2).constant() == 1;
  };
  return (mask.rank() == 1 || is_one_row(mask)) && !is_one_row(attention.input(0));
}

Results attention_with_full_mask(Site& s) {
  const Value mask = s.input(3);
  require_form(mask_has_one_row(s.node), "its mask has a row for each query");
  const Value rows = folded(s.b, s.b.concat({s.b.dim(s.x, -2), s.b.ints({1})}));
  Values inputs = s.inputs();
  inputs[3] = s.b.op("Expand", {mask, rows});
  return s.b.copy(s.node, inputs).producer().outputs();
}

// Where all the updates are one number, it matters only whether a slot is hit.
Results overwrite_by_count(Site& s) {
  const auto fill = s.input(2)->uniform();
  if (!fill || s.node.string_attr("reduction").value_or("none") != "none" || s.version() < 16)
    throw OtherForm("it does not overwrite with one number");
  require(is_float(s.dtype()) || std::abs(*fill) <= std::numeric_limits<std::int32_t>::max(),
          "its number is very large");
  Builder& b = s.b;
  const Value hits = b.op("ScatterElements",
                          {b.full(b.shape(s.x), 0, DType::float32), s.input(1),
                           b.full(b.shape(s.input(1)), 1, DType::float32)},
                          {{"reduction", std::string("add")}, {"axis", s.integer("axis")}});
  return Where(Expr(b, hits) > 0, *fill, s.x);
}

// Some runtimes have other defaults than ONNX, or none.
Results defaults_spelled_out(Site& s) {
  Attrs attrs;
  for (const auto& formal : s.node.schema() != nullptr ? s.node.schema()->attributes
                                                       : std::vector<Schema::Attribute>{}) {
    if (s.node.has_attr(formal.name)) continue;
    if (formal.name == "kernel_shape") attrs.push_back({formal.name, Window(s).kernel});
    if (formal.default_value) attrs.push_back({formal.name, *formal.default_value});
    if (formal.name != "perm") continue;
    Ints order = counting(0, s.rank());
    std::ranges::reverse(order);
    attrs.push_back({formal.name, order});
  }
  require_form(!attrs.empty(), "it spells out its attributes");
  return s.b.copy(s.node, s.inputs(), attrs).producer().outputs();
}

// Scalars become vectors, if there is nothing else.
Results operands_of_one_rank(Site& s) {
  Values inputs = s.inputs();
  std::int64_t rank = 1;
  for (const Value input : inputs) {
    require_form(input.rank() && s.b.opset() >= 7, "the rank of an input is not known");
    rank = std::max(rank, input.rank().value_or(0));
  }
  for (Value& input : inputs)
    input = s.b.unsqueeze(input, counting(0, rank - input.rank().value_or(0)));
  require_form(inputs != s.inputs(), "its inputs have one rank");
  const Value result = s.b.copy(s.node, inputs);
  return s.node.output().rank() == 0 ? s.b.squeeze(result, {0}) : result;
}

Results pad_on_all_axes(Site& s) {
  const bool has_idle_value = s.input(2) && s.text("mode") != "constant";
  require_form(s.input(3) || has_idle_value, "it has no input that could be left out");
  Value pads = s.input(1);
  if (s.input(3)) {
    const Ints axes = s.list("axes");
    Ints sources(static_cast<std::size_t>(2 * s.rank()), 2 * std::ssize(axes));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      sources[static_cast<std::size_t>(s.axis(axes[i]))] = static_cast<std::int64_t>(i);
      sources[static_cast<std::size_t>(s.axis(axes[i]) + s.rank())] =
          static_cast<std::int64_t>(i + axes.size());
    }
    pads = folded(s.b, Gather(Expr(s.b, s.b.concat({pads, s.ints({0})})), sources));
  }
  Values inputs{s.x, pads};
  if (s.input(2) && !has_idle_value) inputs.push_back(s.input(2));
  return s.b.copy_as(s.node, "Pad", inputs, s.attributes()).output();
}

Results reshape_without_allowzero(Site& s) {
  require_form(s.integer("allowzero") != 0, "it has no allowzero");
  require(std::ranges::count(s.list("shape"), 0) == 0, "its shape holds a 0");
  return s.b.copy_as(s.node, "Reshape", s.inputs(), {}).output();
}

Results part_of_shape(Site& s) {
  require_form(s.node.has_attr("start") || s.node.has_attr("end"), "it gives the whole shape");
  return s.b.slice(s.b.shape(s.x), s.ints({s.integer("start")}),
                   s.ints({s.integer("end", to_the_end)}), {0});
}

// Any order will do where none is asked for.
Results top_k_sorted(Site& s) {
  require_form(s.integer("sorted", 1) == 0, "it is sorted");
  return s.b.copy(s.node, s.inputs(), {{"sorted", std::int64_t{1}}}).producer().outputs();
}

Results suppression_with_threshold(Site& s) {
  require_form(!s.input(4) && s.input(3), "it has a threshold for scores");
  Values inputs = s.inputs();
  inputs.resize(4);
  inputs.push_back(s.b.constant(Tensor::of_reals(DType::float32, {1}, {-infinity})));
  return s.b.copy(s.node, inputs);
}

Results suppression_by_vectors(Site& s) {
  Values inputs = s.inputs();
  for (Value& input : inputs) {
    if (input.rank() == 0) input = folded(s.b, s.b.unsqueeze(input, {0}));
  }
  require_form(inputs != s.inputs(), "its settings are no scalars");
  return s.b.copy(s.node, inputs);
}

// No tensor of boxes is longer than that.
Results suppression_in_32_bits(Site& s) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  require_form(s.input(2)->uniform() > most, "its number of boxes fits 32 bits");
  return s.b.copy(s.node, {s.x, s.input(1), s.ints({s.x->dim(1).value_or(most)})});
}

}  // namespace onnx_fix::passes::lowerings
