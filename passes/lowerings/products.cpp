// Matrix products.

#include <functional>

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// A value, with a label for each of its axes.
struct Term {
  Expr value;
  std::string labels;
};

struct Equation {
  std::vector<Term> operands;
  std::string result;
};

bool has_label(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

std::string labels_where(std::string labels, const auto& is_wanted) {
  std::erase_if(labels, [&](char label) { return !is_wanted(label); });
  return labels;
}

/// The axes that "..." stands for get digits as labels, counted from the right as in broadcasting.
std::string without_ellipsis(std::string term, std::int64_t axes) {
  constexpr std::string_view digits = "9876543210";
  const auto dots = term.find("...");
  if (dots == std::string::npos) return term;
  require(axes >= 0 && axes <= std::ssize(digits), "its equation does not fit its operands");
  return term.replace(dots, 3, digits.substr(digits.size() - static_cast<std::size_t>(axes)));
}

Equation parse_equation(const Site& s) {
  std::string text = s.text("equation");
  std::erase(text, ' ');
  const auto arrow = text.find("->");
  std::string terms = text.substr(0, arrow) + ',';

  Equation equation;
  std::string all;
  std::int64_t most_hidden = 0;
  for (const Value operand : s.inputs()) {
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    require(operand.rank().has_value(), "the rank of an operand is not known");
    const auto hidden = operand.rank().value_or(0) - (std::ssize(term) - 3);
    if (term.find("...") != std::string::npos) most_hidden = std::max(most_hidden, hidden);
    const std::string labels = without_ellipsis(term, hidden);
    require(std::ssize(labels) == operand.rank(), "its equation does not fit its operands");
    equation.operands.push_back({{s.b, operand}, labels});
    all += labels;
  }
  std::string result = labels_where(
      all, [&](char label) { return label > '9' && std::ranges::count(all, label) == 1; });
  std::ranges::sort(result);
  equation.result = without_ellipsis(
      arrow == std::string::npos ? "..." + result : text.substr(arrow + 2), most_hidden);
  require(std::ranges::all_of(equation.result,
                              [&](char label) {
                                return has_label(all, label) &&
                                       std::ranges::count(equation.result, label) == 1;
                              }),
          "its equation does not fit its operands");
  return equation;
}

std::int64_t axis_of(const Term& term, char label) {
  return static_cast<std::int64_t>(term.labels.find(label));
}

Ints axes_of(const Term& term, const std::string& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(axis_of(term, label));
  return axes;
}

/// Takes the diagonal of each pair of axes with one label, as every (n + 1)th of their elements.
Term without_repeats(Site& s, Term term) {
  for (std::size_t first = 0; first < term.labels.size(); ++first) {
    const char label = term.labels[first];
    const auto second = term.labels.find(label, first + 1);
    if (second == std::string::npos) continue;
    const Ints pair{static_cast<std::int64_t>(first), static_cast<std::int64_t>(second)};
    Ints order = counting(0, std::ssize(term.labels));
    std::erase_if(order, [&](auto axis) { return std::ranges::count(pair, axis) > 0; });
    const auto kept = std::ssize(order);
    order.insert(order.end(), pair.begin(), pair.end());
    const Expr n = term.value.size(pair.front());
    const Expr flat = reshaped(s, Transpose(term.value, order), kept, {n * n});
    term.labels.erase(second, 1).erase(first, 1).push_back(label);
    term.value = Op("Slice", {flat, Ints{0}, Ints{to_the_end}, Ints{kept}, folded(s.b, n + 1)});
    return without_repeats(s, std::move(term));
  }
  return term;
}

/// Sums over the axes whose labels are not among those kept.
Term summed(const Term& term, const std::string& kept) {
  const auto is_kept = [&](char label) { return has_label(kept, label); };
  const Ints axes = axes_of(term, labels_where(term.labels, std::not_fn(is_kept)));
  if (axes.empty()) return term;
  return {term.value.reduce("ReduceSum", axes, false), labels_where(term.labels, is_kept)};
}

Expr ordered(const Term& term, const std::string& labels) {
  return labels == term.labels ? term.value : Transpose(term.value, axes_of(term, labels));
}

Term contracted(Site& s, const Term& left, const Term& right, const std::string& kept) {
  const auto is_shared = [&](char label) {
    return has_label(left.labels, label) && has_label(right.labels, label);
  };
  const std::string batch = labels_where(
      left.labels, [&](char label) { return is_shared(label) && has_label(kept, label); });
  const std::string inner = labels_where(
      left.labels, [&](char label) { return is_shared(label) && !has_label(kept, label); });
  const std::string rows = labels_where(left.labels, std::not_fn(is_shared));
  const std::string columns = labels_where(right.labels, std::not_fn(is_shared));
  for (const char label : inner) {
    require((left.value->dim(axis_of(left, label)) == 1) ==
                (right.value->dim(axis_of(right, label)) == 1),
            "it sums over an axis that broadcasts");
  }

  const auto matrices = [&](const Term& term, const std::string& first, const std::string& second) {
    const Expr value = ordered(term, batch + first + second);
    if (first.size() == 1 && second.size() == 1) return value;
    return reshaped(s, value, std::ssize(batch),
                    {size_of_axes(term.value, axes_of(term, first)),
                     size_of_axes(term.value, axes_of(term, second))});
  };
  Expr product = MatMul(matrices(left, rows, inner), matrices(right, inner, columns));
  if (rows.size() != 1 || columns.size() != 1) {
    Values sizes;
    for (const auto axis : axes_of(left, rows)) sizes.push_back(left.value.size(axis));
    for (const auto axis : axes_of(right, columns)) sizes.push_back(right.value.size(axis));
    product = reshaped(s, product, std::ssize(batch), sizes);
  }
  return {product, batch + rows + columns};
}

}  // namespace

Results gemm(Site& s) {
  const auto scaled = [&](Expr value, std::string_view attribute) {
    const float factor = s.real(attribute);
    require(is_float(s.dtype()) || std::trunc(factor) == factor,
            "it scales integers by a fraction");
    return factor == 1 ? value : value * factor;
  };
  const auto matrix = [&](Expr value, std::string_view flag) {
    return s.integer(flag) == 0 ? value : Transpose(value, {1, 0});
  };
  const Expr product = scaled(MatMul(matrix(s.x, "transA"), matrix(s.input(1), "transB")), "alpha");
  return s.input(2) && s.real("beta") != 0 ? product + scaled(s.input(2), "beta") : product;
}

Results matmul_by_gemm(Site& s) {
  require(s.rank() == 2 && s.input(1)->rank() == 2, "its operands are no matrices");
  return s.b.op("Gemm", s.inputs());
}

// Operands are contracted from left to right, each pair in one batched MatMul.
Results einsum(Site& s) {
  const Equation equation = parse_equation(s);
  const auto& operands = equation.operands;
  Term result{s.x, ""};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::string later = equation.result;
    for (std::size_t k = i + 1; k < operands.size(); ++k) later += operands[k].labels;
    const Term next = summed(without_repeats(s, operands[i]), later + result.labels);
    result = i == 0 ? next : contracted(s, result, next, later);
  }
  return ordered(summed(result, equation.result), equation.result);
}

}  // namespace onnx_fix::passes::lowerings
