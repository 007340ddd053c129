#include "passes/pytorch/attention/masked_rows.h"

#include "passes/rule.h"

namespace onnx_fix::passes::attention {
namespace {

using namespace pattern;

/// Bounds each search through the nodes that build a mask.
constexpr int deepest = 8;

Value before_unsqueezing(Value value) {
  for (int step = 0; step < deepest && value.producer().is("Unsqueeze"); ++step)
    value = value.producer().input(0);
  return value;
}

/// Whether a vector was given other axes of size 1, and now lies along `axis`.
bool lies_along(Value value, std::int64_t axis) {
  const std::int64_t rank = value.rank().value_or(0);
  for (std::int64_t other = -rank; other < 0; ++other) {
    if (other != axis && value.dim(other) != 1) return false;
  }
  return rank >= -axis && before_unsqueezing(value).rank() == 1;
}

/// The indices of `table[i, j]`, before they are broadcast and joined.
Values lookup_indices(Node gather) {
  const Node tuples = gather.input(1).producer();
  if (!tuples.is("Concat") || gather.input(0).rank() != std::ssize(tuples.inputs())) return {};
  Values indices;
  for (const Value column : tuples.inputs()) {
    if (!match(column, op("Unsqueeze", op("Expand", bind(indices.emplace_back()))))) return {};
  }
  return indices;
}

/// Whether the two are one function of a position, for the queries and for the keys.
bool are_equal_on_diagonal(Value a, Value b, int depth = deepest) {
  if (a == b) return true;
  if (before_unsqueezing(a) == before_unsqueezing(b))
    return (lies_along(a, -1) && lies_along(b, -2)) || (lies_along(a, -2) && lies_along(b, -1));
  const Node first = a.producer();
  const Node second = b.producer();
  if (depth == 0 || !first.is("GatherND") || !second.is("GatherND") ||
      first.input(0) != second.input(0))
    return false;
  const Values indices = lookup_indices(first);
  return !indices.empty() &&
         std::ranges::equal(indices, lookup_indices(second), [&](Value i, Value j) {
           return are_equal_on_diagonal(i, j, depth - 1);
         });
}

/// Where a mask is known to be true.
enum class Kept : std::uint8_t { nowhere, diagonal, everywhere };

Kept kept_by(Value mask, int depth = deepest) {
  if (mask.uniform() == 1.0) return Kept::everywhere;
  const Node node = mask.producer();
  if (depth == 0) return Kept::nowhere;
  const auto of_input = [&](std::size_t k) { return kept_by(node.input(k), depth - 1); };
  if (node.is("And")) return std::min(of_input(0), of_input(1));
  if (node.is("Or")) return std::max(of_input(0), of_input(1));
  if (node.is("Expand") || node.is("Cast")) return of_input(0);
  if (node.is("Trilu") && node.int_attr("upper") == 0 &&
      (!node.input(1) || node.input(1).uniform() >= 0))
    return std::min(of_input(0), Kept::diagonal);
  if (node.is("GreaterOrEqual") && node.input(1).uniform() == 0 &&
      match(before_unsqueezing(node.input(0)), op("Range", number(0), any, number(1))))
    return Kept::everywhere;
  const bool is_reflexive = node.is("Equal") || node.is("LessOrEqual") || node.is("GreaterOrEqual");
  return is_reflexive && is_integer(node.input(0).dtype()) &&
                 are_equal_on_diagonal(node.input(0), node.input(1))
             ? Kept::diagonal
             : Kept::nowhere;
}

/// The result as [batch, queries, heads * width]; null if the model does not go on in that way.
Value with_merged_heads(Value result) {
  const Node transpose = result.only_consumer();
  const Node reshape = transpose.output().only_consumer();
  const bool merges = transpose.is("Transpose") &&
                      transpose.ints_attr("perm") == Ints{0, 2, 1, 3} && reshape.is("Reshape") &&
                      reshape.graph() == result.graph();
  return merges ? reshape.output() : Value{};
}

/// Whether the mask is the same for all heads, and each row of `merged` belongs to one query.
bool masks_whole_rows(Value mask, Value result, Value merged) {
  if (merged.rank() != 3 || !mask.rank()) return false;
  const auto& known = sizes::of(mask);
  const auto is_kept = [&](std::int64_t from, std::int64_t to) {
    return known.dim(result, from).is_known() && known.dim(result, from) == known.dim(merged, to);
  };
  return (mask.rank() < 3 || known.dim(mask, -3).constant() == 1) && is_kept(0, 0) && is_kept(2, 1);
}

}  // namespace

bool may_hide_a_row(Value mask) {
  if (kept_by(mask) != Kept::nowhere) return false;
  const auto tensor = mask.constant();
  if (!tensor || tensor->dims.empty()) return true;
  const auto keys = static_cast<std::size_t>(tensor->dims.back());
  for (std::span rest(tensor->ints); keys > 0 && rest.size() >= keys; rest = rest.subspan(keys)) {
    if (std::ranges::max(rest.first(keys)) == 0) return true;
  }
  return false;
}

void zero_rows_without_keys(Rewriter& rw, Value result, Value mask) {
  const Value merged = with_merged_heads(result);
  const bool is_merged = masks_whole_rows(mask, result, merged);
  const Value rows = mask.rank() == 0 ? rw.flatten(mask) : mask;
  Value has_key = rw.reduce("ReduceMax", rw.cast(rows, DType::uint8), {-1}, true);
  if (is_merged && mask.rank() == 4) has_key = rw.squeeze(has_key, {1});
  const Value zeroed = is_merged ? merged : result;
  rw.replace(zeroed,
             rw.where(rw.cast(has_key, DType::boolean), zeroed, rw.scalar(0, result.dtype())));
}

bool are_rows_zeroed(Value result, Value mask, std::string_view rule) {
  const Value merged = with_merged_heads(result);
  const Value last = merged ? merged : result;
  if (std::ranges::any_of(last.uses(), [&](const Use& use) { return use.node.built_by(rule); }))
    return true;
  const Node choice = last.only_consumer();
  if (!choice.is("Where") || choice.input(2).uniform() != 0) return false;
  Value test = choice.input(0);
  if (test.is_stored_constant()) return mask.is_stored_constant();
  bool is_reduced = false;
  for (int step = 0; step < deepest && test != mask; ++step) {
    const Node node = test.producer();
    is_reduced = is_reduced || node.is("ReduceMax");
    if (!node.is("ReduceMax") && !node.is("Cast") && !has_trait(node, Trait::reshapes)) break;
    test = node.input(0);
  }
  return is_reduced && (test == mask || test == calls::behind(mask, "Cast"));
}

}  // namespace onnx_fix::passes::attention
