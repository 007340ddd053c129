// TVM follows sizes symbolically, but only through a few operators. Each use of a computed
// size is written anew from what lib/sizes knows of it.
//   Reshape(x, Where(Equal(s, -1), 1, s))  ->  Reshape(x, Concat(Unsqueeze(Gather(Shape(x), 0)),
//   [8]))

#include "passes/rule.h"

#include "passes/targets/workarounds/size_speller.h"

namespace onnx_fix::passes::size_arithmetic_unsupported {
namespace {

using sizes::Dims;
using sizes::Size;

bool are_constant(const Dims& dims) { return std::ranges::all_of(dims, &Size::is_constant); }

Ints numbers_of(const Dims& dims) {
  Ints numbers;
  for (const Size size : dims) numbers.push_back(size.offset());
  return numbers;
}

bool takes_sizes(Node node, std::size_t position) {
  if (node.is("Slice")) return position == 1 || position == 2;
  return (position == 1 && (node.is("Reshape") || node.is("Expand"))) ||
         (position == 0 && node.is("ConstantOfShape")) || (position == 3 && node.is("Resize"));
}

class Respelling {
 public:
  Respelling(Model& model, Rewriter& rw) : rw_(rw), sizes_(sizes::of(model)), speller_(rw) {}

  std::size_t run(Graph graph) {
    for (const Value input : graph.inputs()) offer(input);
    for (const Node node : graph.nodes()) {
      rw_.move_to(node);
      if (node.fault() != nullptr) continue;
      if (node.outputs().size() == 1 && computed_sizes(node.output())) {
        if (node.output().is_graph_output() && !is_done(node.output()))
          respell_output(node.output());
        continue;
      }
      if (!node.built_by(rw_.rule())) respell_inputs(node);
      if (node.is("Range")) tie_length(node.output());
      for (const Value output : node.outputs()) offer(output);
    }
    return count_;
  }

 private:
  void offer(Value tensor) {
    if (const auto& dims = sizes_.dims(tensor); tensor && dims) speller_.offer(tensor, *dims);
  }

  [[nodiscard]] bool is_done(Value value) const { return value.producer().built_by(rw_.rule()); }

  /// The elements of a scalar or a vector that holds nothing but sizes.
  [[nodiscard]] std::optional<Dims> computed_sizes(Value value) const {
    const auto& dims = sizes_.dims(value);
    const bool has_type = value.dtype() == DType::int64 || value.dtype() == DType::int32;
    if (!value.producer() || value.is_stored_constant() || !has_type || !dims || dims->size() > 1)
      return std::nullopt;
    auto elements = sizes_.elements(value);
    return elements && speller_.can_spell_all(*elements) ? elements : std::nullopt;
  }

  [[nodiscard]] bool is_scalar(Value value) const { return sizes_.dims(value) == Dims{}; }

  /// TVM keeps sizes apart from tensors, and a Cast is the way across.
  Value as_tensor(Value value, const Dims& elements) {
    const Ints shape = is_scalar(value) ? Ints{} : Ints{std::ssize(elements)};
    if (are_constant(elements))
      return rw_.constant(Tensor::of_ints(value.dtype(), shape, numbers_of(elements)));
    const Value tensor = rw_.op("Cast", {speller_.vector(elements)},
                                {{"to", static_cast<std::int64_t>(value.dtype())}});
    return shape.empty() ? rw_.squeeze(tensor, {0}) : tensor;
  }

  Value as_sizes(const Dims& elements) {
    return are_constant(elements) ? rw_.ints(numbers_of(elements)) : speller_.vector(elements);
  }

  void respell_output(Value output) {
    rw_.replace(output, as_tensor(output, computed_sizes(output).value_or(Dims{})));
    ++count_;
  }

  void set(Node node, std::size_t position, Value value) {
    rw_.set_input(node, position, value);
    ++count_;
  }

  void respell_inputs(Node node) {
    if (respell_expand(node) || respell_slice(node)) {
      respell_input(node, 0);
      return;
    }
    for (std::size_t position = 0; position < node.input_count(); ++position)
      respell_input(node, position);
  }

  void respell_input(Node node, std::size_t position) {
    const Value input = node.input(position);
    auto elements = computed_sizes(input);
    if (!elements || is_done(input)) return;
    if (!takes_sizes(node, position)) return set(node, position, as_tensor(input, *elements));
    if (input.producer().is("Shape") && !are_constant(*elements)) return;
    if (input.dtype() != DType::int64) return;

    // A size that is spelled out is one that the target need not find by a division.
    const auto result = sizes_.dims(node.output());
    const auto is_literal = [&](Size size) {
      return size.lower() >= 1 || node.int_attr("allowzero") == 1;
    };
    if (node.is("Reshape") && result && speller_.can_spell_all(*result) &&
        std::ranges::all_of(*result, is_literal))
      elements = result;
    set(node, position, as_sizes(*elements));
  }

  /// TVM expands a dynamic tensor only to a computed shape of the full rank.
  bool respell_expand(Node node) {
    const auto from = sizes_.dims(node.input(0));
    auto to = sizes_.dims(node.output());
    if (!node.is("Expand") || is_done(node.input(1)) || !from || !to || from->size() > to->size() ||
        (are_constant(*from) && node.input(1).is_stored_constant()))
      return false;
    for (std::size_t i = 1; i <= from->size(); ++i) {
      Size& size = (*to)[to->size() - i];
      if (size.is_known() && !size.is_constant() && size == (*from)[from->size() - i]) size = 1;
    }
    if (!speller_.can_spell_all(*to)) return false;
    const auto dynamic = std::ranges::find_if_not(*from, &Size::is_constant);
    if (!are_constant(*to) || dynamic == from->end()) {
      set(node, 1, as_sizes(*to));
      return true;
    }
    // One of the tensor's own sizes keeps the shape from being folded to a constant again.
    const auto axis = dynamic - from->end();
    Values parts;
    for (const auto number : numbers_of(*to)) parts.push_back(rw_.ints({number}));
    Value& own = parts[static_cast<std::size_t>(std::ssize(parts) + axis)];
    if (own.ints() != Ints{1}) return false;
    const Value size =
        rw_.op("Gather", {rw_.shape(node.input(0)), rw_.integer(std::ssize(*from) + axis)});
    own = rw_.unsqueeze(size, {0});
    set(node, 1, rw_.concat(parts));
    return true;
  }

  /// With one computed end, TVM takes all the ends to lie inside the tensor.
  bool respell_slice(Node node) {
    if (!node.is("Slice") || is_done(node.input(1))) return false;
    auto starts = sizes_.elements(node.input(1));
    auto ends = sizes_.elements(node.input(2));
    const auto axes = node.input(3).ints();
    if (!starts || !ends || !axes || axes->size() != starts->size() ||
        axes->size() != ends->size() || (are_constant(*starts) && are_constant(*ends)) ||
        (node.input(4) && node.input(4).uniform().value_or(0) <= 0) ||
        node.input(1).dtype() != DType::int64)
      return false;
    for (Dims* bounds : {&*starts, &*ends}) {
      for (std::size_t i = 0; i < axes->size(); ++i) {
        const Size size = sizes_.dim(node.input(0), (*axes)[i]);
        Size& bound = (*bounds)[i];
        if (!bound.is_known()) return false;
        const Size inside = bound.upper() < 0 ? max(bound + size, 0) : min(bound, size);
        if (bound.lower() >= std::numeric_limits<std::int32_t>::max()) {
          bound = size;
        } else if ((bound.upper() < 0 || bound.lower() >= 0) && speller_.can_spell(inside)) {
          bound = inside;
        }
      }
      if (!speller_.can_spell_all(*bounds)) return false;
    }
    set(node, 1, as_sizes(*starts));
    set(node, 2, as_sizes(*ends));
    for (const std::size_t position : {3U, 4U}) respell_input(node, position);
    return true;
  }

  /// TVM gives the length of a Range a new name, which then broadcasts with no other size.
  void tie_length(Value range) {
    const Dims length{sizes_.dim(range, 0)};
    const Node reader = range.only_consumer();
    if (are_constant(length) || !speller_.can_spell_all(length) || !range.is_used() ||
        (reader.is("Reshape") && is_done(reader.input(1))))
      return;
    rw_.replace(range, rw_.reshape(range, speller_.vector(length)));
    ++count_;
  }

  Rewriter& rw_;
  const sizes::Sizes& sizes_;
  SizeSpeller speller_;
  std::size_t count_ = 0;
};

Outcome repair(Model& model, Rewriter& rw) {
  const std::size_t count = Respelling(model, rw).run(model.main_graph());
  if (count == 0) return no_match("no size is computed in a way that the target cannot follow");
  return fixed("{} follows only plain arithmetic on sizes, and may lose track at {} place{}",
               rw.profile().title, count, count == 1 ? "" : "s");
}

}  // namespace

Rule rule() {
  return {.name = "size-arithmetic-unsupported",
          .summary = "Sizes are computed in a way that the target cannot follow",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::size_arithmetic_unsupported
