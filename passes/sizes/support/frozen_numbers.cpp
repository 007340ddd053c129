#include "passes/sizes/support/frozen_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "lib/graph/traits.h"
#include "lib/provenance/call_site.h"
#include "passes/sizes/support/own_numbers.h"
#include "passes/sizes/support/size_formula.h"

namespace onnx_fix::passes {
namespace {

using sizes::Dims;
using sizes::Size;

/// A longer constant that is not uniform is a table, whose length the search checks.
constexpr std::size_t max_listed = 8;

/// Whether an operand enters the node's arithmetic, and is no shape, axis or index.
bool is_number_operand(Node node, std::size_t position) {
  constexpr auto any = static_cast<std::size_t>(-1);
  static const std::map<std::string_view, std::size_t> positions{
      {"Add", any},     {"Clip", any},        {"Concat", any},  {"Div", any},
      {"Equal", any},   {"Expand", 0},        {"Greater", any}, {"GreaterOrEqual", any},
      {"Less", any},    {"LessOrEqual", any}, {"Max", any},     {"Mean", any},
      {"Min", any},     {"Mod", any},         {"Mul", any},     {"OneHot", 1},
      {"Pad", 2},       {"Pow", any},         {"Range", any},   {"ScatterElements", 2},
      {"ScatterND", 2}, {"Sub", any},         {"Sum", any},     {"Trilu", 1},
      {"Where", any}};
  const auto found = node.domain().empty() ? positions.find(node.op()) : positions.end();
  return found != positions.end() && (found->second == any || found->second == position);
}

std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> numbers;
  for (std::size_t i = 0; tensor.dtype != DType::string && i < tensor.size(); ++i)
    numbers.push_back(tensor.real(i));
  return numbers;
}

class NumberAccount {
 public:
  NumberAccount(const sizes::Inference& inference, const Example& example, Rewriter& rw)
      : inference_(inference), example_(example), rw_(rw), builder_(inference, rw) {
    for (const sizes::InputSize& size : inference.input_sizes()) add_size(size_of(size.symbol));
  }

  /// Notes the sizes that code could have read off the node's operand, or counted there.
  void collect_sizes(Node node) {
    const auto& dims = inference_.dims(node.input(0));
    if (!dims || !example_.varies(*dims)) return;
    const bool sums_last_axis = node.is("MatMul") || node.is("Gemm");
    for (const Size& size : *dims) {
      if (content(size) == 1 || (sums_last_axis && &size == &dims->back())) add_size(size);
    }
    if (has_trait(node, Trait::reduces)) add_size(count_of(node));
  }

  /// Notes the nodes that lead to an operand whose length the repair makes dynamic.
  void mark_expanded(Value operand) {
    int steps = 256;
    for (Values open{operand}; !open.empty() && --steps >= 0;) {
      const Node node = open.back().producer();
      open.pop_back();
      if (!node || !expanded_.insert(node.data()).second) continue;
      std::ranges::copy(node.inputs(), std::back_inserter(open));
    }
  }

  std::optional<Doubt> check(Node node) {
    if (settled_.contains(node.data()) || settle_variance(node)) return std::nullopt;
    const auto follows = rw_.assumed(node).follows_size;
    if (follows == false || !node.is_as_exported()) return std::nullopt;
    for (std::size_t position = 0; position < node.input_count(); ++position) {
      if (auto doubt = check_operand({node, position}, follows.has_value())) return doubt;
    }
    if (auto doubt = check_attributes(node)) return doubt;
    if (auto doubt = check_divisor_of_sum(node)) return doubt;
    return check_lengths(node);
  }

 private:
  void add_size(Size size) {
    // Nothing that works along a size of 1 gets this far, and no formula of 1 can be recognised.
    if (example_.varies(size) && !example_.was_single(size) &&
        example_.value_of(size).constant() > 1 && std::ranges::count(sizes_, size) == 0)
      sizes_.push_back(size);
  }

  /// How many entries a reduction takes together.
  [[nodiscard]] Size count_of(Node reduce) const {
    const auto& from = inference_.dims(reduce.input(0));
    const auto& to = inference_.dims(reduce.output());
    return from && to ? exact_quotient(product(*from), product(*to)).value_or(Size::unknown())
                      : Size::unknown();
  }

  /// The simplest formula of each size that gives the number.
  [[nodiscard]] std::vector<SizeFormula> readings_of(double number, DType dtype) const {
    std::vector<SizeFormula> readings;
    for (const Size size : sizes_) {
      const auto formulas = formulas_giving(number, dtype, size, example_);
      if (!formulas.empty()) readings.push_back(formulas.front());
    }
    const auto is_plain = [&](const SizeFormula& formula) {
      return formula.bottom == 1 && formula.function == SizeFormula::Function::none &&
             std::ranges::count(sizes_, formula.top) > 0;
    };
    if (std::ranges::any_of(readings, is_plain)) std::erase_if(readings, std::not_fn(is_plain));
    return readings;
  }

  static Doubt doubt_at(Node node, double number, const SizeFormula& formula) {
    return {node, fmt::format("{} \"{}\" holds the constant {:g}, which may stand for `{}`",
                              node.op(), display_name(node), number, formula)};
  }

  void set_operand(Use use, const Values& parts) {
    const Value old = use.node.input(use.position);
    const Value joined = rw_.concat(parts);
    rw_.set_input(use.node, use.position,
                  old.rank() == 1 ? joined : rw_.reshape(joined, rw_.ints(*old.static_shape())));
  }

  std::optional<Doubt> check_operand(Use use, bool is_assumed) {
    const Value operand = use.node.input(use.position);
    if (!is_number_operand(use.node, use.position) || !is_literal(operand, inference_) ||
        is_literal(use.node.output(), inference_))
      return std::nullopt;
    const auto tensor = operand.constant();
    const bool is_listed = tensor && tensor->size() <= max_listed;
    std::vector<double> numbers = is_listed ? numbers_of(*tensor) : std::vector<double>{};
    if (const auto all = is_listed ? std::nullopt : operand.uniform()) numbers = {*all};

    std::optional<Doubt> doubt;
    // New sizes would not be those that the search has checked.
    bool can_rewrite = is_listed && use.node.graph().is_main() && !use.node.is("OneHot") &&
                       inference_.fact(use.node.output()).source == sizes::Source::data;
    std::vector<std::vector<SizeFormula>> readings;
    for (const double number : numbers) {
      auto& own = readings.emplace_back(readings_of(number, operand.dtype()));
      if (!own.empty() && is_own_number(use, number, inference_)) own.clear();
      if (own.empty()) continue;
      if (!doubt) doubt = doubt_at(use.node, number, own.front());
      can_rewrite &= own.size() == 1 && own.front().can_build(operand.dtype());
    }
    if (!doubt || !can_rewrite) return doubt;
    doubt->can_rewrite = true;
    if (!is_assumed) return doubt;
    rw_.move_to(use.node);
    Values parts;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      parts.push_back(readings[i].empty()
                          ? rw_.constant(Tensor::of_reals(operand.dtype(), {1}, {numbers[i]}))
                          : readings[i].front().build(builder_, rw_, operand.dtype()));
    }
    set_operand(use, parts);
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Doubt> check_attributes(Node node) const {
    std::vector<double> numbers;
    DType dtype = DType::float32;
    const auto add = [&](std::string_view op, std::string_view name) {
      if (const auto number = node.is(op) ? node.float_attr(name) : std::nullopt)
        numbers.push_back(*number);
    };
    add("Gemm", "alpha");
    add("Clip", "min");
    add("Clip", "max");
    if (const auto fill = node.is("ConstantOfShape") ? node.output().uniform() : std::nullopt;
        fill && !is_literal(node.output(), inference_)) {
      numbers.push_back(*fill);
      dtype = node.output().dtype();
    }
    for (const double number : numbers) {
      const auto readings = readings_of(number, dtype);
      const bool is_relu6 = node.is("Clip") && number == 6;
      if (!readings.empty() && std::abs(number) != 1 && !is_relu6)
        return doubt_at(node, number, readings.front());
    }
    return std::nullopt;
  }

  /// The example's value of a size that no shape froze is not known, so any whole number may be it.
  [[nodiscard]] std::optional<Doubt> check_divisor_of_sum(Node divide) const {
    const Node sum = divide.input(0).producer();
    if (!divide.is("Div") || !sum.is("ReduceSum") || !is_literal(divide.input(1), inference_))
      return std::nullopt;
    const Size count = count_of(sum);
    const double divisor = divide.input(1).uniform().value_or(0);
    if (!count.follows_from_inputs() || example_.value_of(count).is_constant() || divisor < 2 ||
        divisor != std::floor(divisor))
      return std::nullopt;
    return doubt_at(divide, divisor, {count});
  }

  /// The static lengths that the node gives its result, where the operand has none of its own.
  [[nodiscard]] Dims new_lengths(Node node) const {
    const Dims from = inference_.dims(node.input(0)).value_or(Dims{});
    const Dims to = inference_.dims(node.output()).value_or(Dims{});
    Dims lengths;
    // Code that reads one size of a shape at run time reads them all there.
    if (node.is("Expand") && example_.varies(inference_.elements(node.input(1)).value_or(Dims{})))
      return lengths;
    if (node.is("Tile")) lengths = inference_.elements(node.input(1)).value_or(Dims{});
    const bool cuts_data =
        node.is("Slice") && inference_.fact(node.output()).source == sizes::Source::data;
    for (std::size_t back = 1; (node.is("Expand") || cuts_data) && back <= to.size(); ++back) {
      const Size length = to[to.size() - back];
      // Code that takes coordinates in pairs is far commoner than code that cuts at a batch of 2.
      const bool is_kept = back <= from.size() && from[from.size() - back] == length;
      if (!is_kept && !(cuts_data && length == 2)) lengths.push_back(length);
    }
    const auto axis = node.is("Concat")
                          ? sizes::axis_in(node.int_attr("axis").value_or(0), to.size())
                          : std::nullopt;
    for (const Value part : axis&& example_.varies(to[*axis]) ? node.inputs() : Values{}) {
      if (is_literal(part, inference_))
        lengths.push_back(inference_.dim(part, static_cast<std::int64_t>(*axis)));
    }
    return lengths;
  }

  [[nodiscard]] std::optional<Doubt> check_lengths(Node node) const {
    const bool sets_lengths =
        node.is("Expand") || node.is("Tile") || node.is("Slice") || node.is("Concat");
    if (!sets_lengths || expanded_.contains(node.data())) return std::nullopt;
    for (const Size length : new_lengths(node)) {
      const auto size =
          std::ranges::find_if(sizes_, [&](Size n) { return example_.froze(n, length); });
      if (size != sizes_.end())
        return doubt_at(node, static_cast<double>(length.offset()), {*size});
    }
    return std::nullopt;
  }

  /// A variance is the mean of n squares, times n, divided by n less the correction. The exporter
  /// drops the division where that is 1.
  bool settle_variance(Node scale) {
    const Node mean = scale.input(0).producer();
    if (!scale.is("Mul") || !mean.is("ReduceMean") || !torch::same_call(scale, mean)) return false;
    const auto call = torch::call_head(scale);
    if (!call.is("prims.var") && !call.is("aten.var") && !call.is("aten.var_mean") &&
        !call.is("aten.std") && !call.is("aten.std_mean"))
      return false;
    Node divide = scale.output().only_consumer();
    if (!divide.is("Div") || !torch::same_call(scale, divide)) divide = {};
    const Size count = count_of(mean);
    const auto n = example_.value_of(count).constant();
    const double divisor = divide ? divide.input(1).uniform().value_or(0) : 1;
    const DType dtype = scale.output().dtype();
    if (example_.varies(count)) {
      const auto is_number = [&](Node node) {
        return is_literal(node.input(1), inference_) && node.input(1).rank() == 0;
      };
      // Half precision has rounded a large count, and the correction with it.
      if (!n || !count.follows_from_inputs() || !scale.graph().is_main() || !is_number(scale) ||
          (divide && !is_number(divide)) || scale.input(1).uniform() != static_cast<double>(*n) ||
          divisor < 1 || divisor > static_cast<double>(*n) || divisor != std::floor(divisor) ||
          (is_half(dtype) && *n > 256))
        return false;
      const Size corrected = count - (*n - static_cast<std::int64_t>(divisor));
      rw_.move_to(scale);
      set_operand({scale, 1},
                  {SizeFormula{count, divide ? 1 : corrected}.build(builder_, rw_, dtype)});
      if (divide) set_operand({divide, 1}, {SizeFormula{corrected}.build(builder_, rw_, dtype)});
    }
    settled_.insert(divide.data());
    return true;
  }

  const sizes::Inference& inference_;
  const Example& example_;
  Rewriter& rw_;
  SizeBuilder builder_;
  Dims sizes_;
  std::unordered_set<const NodeData*> expanded_;
  std::unordered_set<const NodeData*> settled_;
};

}  // namespace

std::optional<Doubt> account_for_numbers(const Model& model, const sizes::Inference& inference,
                                         const Example& example,
                                         const std::vector<OperandEdit>& edits, Rewriter& rw) {
  NumberAccount account(inference, example, rw);
  for (const Node node : model.main_graph().nodes()) account.collect_sizes(node);
  for (const OperandEdit& edit : edits) {
    if (!edit.entries) account.mark_expanded(edit.node.input(edit.position));
  }
  std::optional<Doubt> first;
  std::size_t others = 0;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      auto doubt = account.check(node);
      if (doubt && first) ++others;
      if (doubt && !first) first = std::move(doubt);
    }
  }
  if (others > 0)
    first->message += fmt::format(", and {} more {} such a constant", others,
                                  others == 1 ? "node has" : "nodes have");
  return first;
}

Outcome unless_in_doubt(Outcome repair, const std::optional<Doubt>& doubt) {
  if (!doubt) return repair;
  repair.message += "; " + doubt->message;
  const auto advice =
      fmt::format("that keeps the constant, as --assume '{}:follows_size=false' does{}",
                  display_name(doubt->node), doubt->can_rewrite ? ", and =true rewrites it" : "");
  return std::move(repair).at(doubt->node).as(Severity::error).hint(advice).unsafe();
}

std::string how_to_keep(Node node) {
  return fmt::format("if it does not follow the size, give --assume '{}:follows_size=false'",
                     display_name(node));
}

}  // namespace onnx_fix::passes
