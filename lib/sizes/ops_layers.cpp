// Matrix products, normalisations, recurrent layers and attention.

#include <algorithm>
#include <map>
#include <string>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

void matmul(Step& step) {
  const Dims* a = step.dims(0);
  const Dims* b = step.dims(1);
  if (a == nullptr || b == nullptr || a->empty() || b->empty()) return;
  step.match_weight({0, a->size() - 1}, {1, b->size() > 1 ? b->size() - 2 : 0});
  Dims dims = *step.broadcast(0, 2, 2);
  if (a->size() > 1) dims.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) dims.push_back(b->back());
  if (dims == *a && step.input(0).source == Source::data) return step.set_like(0);
  step.set(std::move(dims));
}

void gemm(Step& step) {
  const Dims* a = step.dims(0);
  const Dims* b = step.dims(1);
  if (a == nullptr || b == nullptr || a->size() != 2 || b->size() != 2) return;
  const std::size_t rows = step.node.int_attr("transA") == 1 ? 1 : 0;
  const std::size_t columns = step.node.int_attr("transB") == 1 ? 0 : 1;
  step.match_weight({0, 1 - rows}, {1, 1 - columns});
  if (step.dims(2) != nullptr && step.dims(2)->size() == 2)
    step.unify({0, rows}, {2, 0}, Requirement::Kind::broadcast);
  step.set(Dims{(*a)[rows], (*b)[columns]});
}

void einsum(Step& step) {
  std::string equation = step.node.string_attr("equation").value_or("");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);
  // The axes of an ellipsis are labelled -1, -2 and so on from its end.
  std::map<int, std::pair<OperandAxis, Size>> labels;
  for (std::size_t i = 0; i < step.input_count(); ++i) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const std::size_t dots = term.find("...");
    const std::size_t letters = dots == std::string::npos ? term.size() : term.size() - 3;
    const Dims* x = step.dims(i);
    if (x == nullptr || x->size() < letters || (dots == std::string::npos && x->size() != letters))
      return;
    const std::size_t hidden = x->size() - letters;
    for (std::size_t axis = 0; axis < x->size(); ++axis) {
      const int label = axis < dots ? static_cast<unsigned char>(term[axis])
                        : axis < dots + hidden
                            ? -static_cast<int>(dots + hidden - axis)
                            : static_cast<unsigned char>(term[axis - hidden + 3]);
      const auto [entry, is_new] = labels.try_emplace(label, OperandAxis{i, axis}, (*x)[axis]);
      auto& [place, size] = entry->second;
      if (!is_new && size != 1 && (*x)[axis] != 1) step.match_weight(place, {i, axis});
      size = step.broadcast_size(size, (*x)[axis]);
    }
  }
  std::string result = arrow == std::string::npos ? "..." : equation.substr(arrow + 2);
  for (const auto& [label, entry] : labels) {
    if (arrow == std::string::npos && label > 0 &&
        std::ranges::count(equation, static_cast<char>(label)) == 1)
      result += static_cast<char>(label);
  }
  Dims dims;
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (result[i] == '.') {
      for (auto it = labels.begin(); it != labels.lower_bound(0); ++it)
        dims.push_back(it->second.second);
      i += 2;
    } else if (const auto found = labels.find(static_cast<unsigned char>(result[i]));
               found != labels.end()) {
      dims.push_back(found->second.second);
    } else {
      return;
    }
  }
  step.set(std::move(dims));
}

void layer_norm(Step& step) {
  step.set_like(0);
  const Dims* x = step.dims(0);
  const auto axis = x != nullptr ? step.axis(x->size(), -1) : std::nullopt;
  if (!axis) return;
  const Dims* scale = step.dims(1);
  for (std::size_t i = 0; scale != nullptr && scale->size() <= x->size() && i < scale->size();
       ++i) {
    if ((*scale)[i] != 1) step.match_weight({0, x->size() - scale->size() + i}, {1, i});
  }
  Dims statistics = *x;
  std::fill(statistics.begin() + static_cast<std::ptrdiff_t>(*axis), statistics.end(), 1);
  step.set(statistics, 1);
  step.set(std::move(statistics), 2);
}

void channel_norm(Step& step) {
  step.match_weight({0, 1}, {1, 0});
  step.set_like(0);
}

void recurrent(Step& step) {
  const Node node = step.node;
  const Dims* x = step.dims(0);
  const Dims* weights = step.dims(2);
  if (x == nullptr || weights == nullptr || x->size() != 3 || weights->size() != 3) return;
  const std::size_t batch_axis = node.int_attr("layout") == 1 ? 0 : 1;
  step.match_weight({0, 2}, {1, 2});
  if (step.dims(4) != nullptr && step.dims(4)->size() == 1) step.unify({0, batch_axis}, {4, 0});
  for (const std::size_t state : {5U, 6U}) {
    if (step.dims(state) != nullptr && step.dims(state)->size() == 3)
      step.unify({0, batch_axis}, {state, batch_axis});
  }
  const Size batch = (*x)[batch_axis];
  const Size length = (*x)[1 - batch_axis];
  const Size directions = (*weights)[0];
  const Size hidden = (*weights)[2];
  step.set(batch_axis == 1 ? Dims{length, directions, batch, hidden}
                           : Dims{batch, length, directions, hidden});
  for (const std::size_t output : {1U, 2U})
    step.set(batch_axis == 1 ? Dims{directions, batch, hidden} : Dims{batch, directions, hidden},
             output);
}

void attention(Step& step) {
  const Dims* q = step.dims(0);
  const Dims* k = step.dims(1);
  const Dims* v = step.dims(2);
  if (q == nullptr || k == nullptr || v == nullptr || k->size() != q->size() ||
      v->size() != q->size() || (q->size() != 3 && q->size() != 4))
    return;
  const auto by_head = [&](const Dims& x, std::string_view attribute) {
    const Size heads = step.node.int_attr(attribute).value_or(0);
    return x.size() == 4 ? x : Dims{x[0], heads, x[1], floor_divide(x[2], heads)};
  };
  const Dims query = by_head(*q, "q_num_heads");
  Dims key = by_head(*k, "kv_num_heads");
  Dims value = by_head(*v, "kv_num_heads");
  step.unify({0, 0}, {1, 0});
  const Dims* past = step.dims(4);
  if (step.has(4))
    key[2] = key[2] + (past != nullptr && past->size() == 4 ? (*past)[2] : Size::unknown());
  value[2] = key[2];
  if (const Dims* mask = step.dims(3); mask != nullptr && mask->size() >= 2) {
    step.unify({0, q->size() - 2}, {3, mask->size() - 2}, Requirement::Kind::broadcast);
    if (mask->size() == 4) step.unify({0, 0}, {3, 0}, Requirement::Kind::broadcast);
    if (mask->back() != 1 && !step.has(6))
      step.require(Requirement::Kind::broadcast, key[2], mask->back());
  }
  step.set(q->size() == 4 ? Dims{query[0], query[1], query[2], value[3]}
                          : Dims{query[0], query[2], query[1] * value[3]});
  step.set(Dims{query[0], query[1], query[2], key[2]}, 3);
  step.set(std::move(key), 1);
  step.set(std::move(value), 2);
}

void loss(Step& step) {
  if (step.node.string_attr("reduction") == "none") step.set_like(1);
  step.set_like(0, 1);
}

}  // namespace

void add_layers(TransferTable& table) {
  table.add({"MatMul", "MatMulInteger"}, matmul);
  table.add({"Gemm"}, gemm);
  table.add({"Einsum"}, einsum);
  table.add({"LayerNormalization", "RMSNormalization"}, layer_norm);
  table.add({"BatchNormalization", "InstanceNormalization"}, channel_norm);
  table.add({"GRU", "LSTM", "RNN"}, recurrent);
  table.add({"Attention"}, attention);
  table.add({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, loss);
}

}  // namespace onnx_fix::sizes
