// Matrix products.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// A value, with a label for each of its axes.
struct Term {
  Value value;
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
    require(std::ranges::all_of(labels,
                                [&](char label) { return std::ranges::count(labels, label) == 1; }),
            "it takes a diagonal");
    equation.operands.push_back({operand, labels});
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

/// Sums over the axes whose labels are not among those kept.
Term summed(Builder& b, const Term& term, const std::string& kept) {
  Ints axes;
  for (const char label : term.labels) {
    if (!has_label(kept, label)) axes.push_back(axis_of(term, label));
  }
  if (axes.empty()) return term;
  return {b.reduce("ReduceSum", term.value, axes, false),
          labels_where(term.labels, [&](char label) { return has_label(kept, label); })};
}

Value ordered(Builder& b, const Term& term, const std::string& labels) {
  Ints order;
  for (const char label : labels) order.push_back(axis_of(term, label));
  if (labels == term.labels) return term.value;
  return b.op("Transpose", {term.value}, {{"perm", order}});
}

/// Appends the size of each of these axes, or their product as one.
void append_sizes(Builder& b, Values& sizes, const Term& term, const std::string& labels,
                  bool merged) {
  Value product = merged && labels.empty() ? b.ints({1}) : Value{};
  for (const char label : labels) {
    const Value size = b.dim(term.value, axis_of(term, label));
    require(size.ints() != Ints{0}, "an operand is empty");
    if (!merged)
      sizes.push_back(size);
    else
      product = product ? b.mul(product, size) : size;
  }
  if (product) sizes.push_back(product);
}

/// Reshapes what follows the leading axes, which a 0 keeps as they are.
Value reshaped(Builder& b, Value value, std::size_t leading, Values sizes) {
  sizes.insert(sizes.begin(), b.ints(Ints(leading, 0)));
  const Value shape = b.concat(sizes);
  const auto known = shape.ints();
  return b.op("Reshape", {value, known ? b.ints(*known) : shape});
}

Term contracted(Builder& b, const Term& left, const Term& right, const std::string& kept) {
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
    require((left.value.dim(axis_of(left, label)) == 1) ==
                (right.value.dim(axis_of(right, label)) == 1),
            "it sums over an axis that broadcasts");
  }

  const auto matrices = [&](const Term& term, const std::string& first, const std::string& second) {
    const Value value = ordered(b, term, batch + first + second);
    if (first.size() == 1 && second.size() == 1) return value;
    Values sizes;
    append_sizes(b, sizes, term, first, true);
    append_sizes(b, sizes, term, second, true);
    return reshaped(b, value, batch.size(), sizes);
  };
  Value product = b.op("MatMul", {matrices(left, rows, inner), matrices(right, inner, columns)});
  if (rows.size() != 1 || columns.size() != 1) {
    Values sizes;
    append_sizes(b, sizes, left, rows, false);
    append_sizes(b, sizes, right, columns, false);
    product = reshaped(b, product, batch.size(), sizes);
  }
  return {product, batch + rows + columns};
}

}  // namespace

Results gemm(Site& s) {
  Builder& b = s.b;
  const auto scaled = [&](Value value, std::string_view attribute) {
    const float factor = s.real(attribute);
    require(is_float(s.dtype()) || std::trunc(factor) == factor,
            "it scales integers by a fraction");
    return factor == 1 ? value : b.mul(value, s.number(factor));
  };
  const auto matrix = [&](std::size_t position, std::string_view flag) {
    if (s.integer(flag) == 0) return s.input(position);
    return b.op("Transpose", {s.input(position)}, {{"perm", Ints{1, 0}}});
  };
  const Value product = scaled(b.op("MatMul", {matrix(0, "transA"), matrix(1, "transB")}), "alpha");
  return s.input(2) && s.real("beta") != 0 ? b.add(product, scaled(s.input(2), "beta")) : product;
}

Results matmul_by_gemm(Site& s) {
  require(s.rank() == 2 && s.input(1).rank() == 2, "its operands are no matrices");
  return s.b.op("Gemm", s.inputs());
}

// Operands are contracted from left to right, each pair in one batched MatMul.
Results einsum(Site& s) {
  const Equation equation = parse_equation(s);
  const auto& operands = equation.operands;
  Term result;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::string later = equation.result;
    for (std::size_t k = i + 1; k < operands.size(); ++k) later += operands[k].labels;
    const Term next = summed(s.b, operands[i], later + result.labels);
    result = i == 0 ? next : contracted(s.b, result, next, later);
  }
  return ordered(s.b, summed(s.b, result, equation.result), equation.result);
}

}  // namespace onnx_fix::passes::lowerings
