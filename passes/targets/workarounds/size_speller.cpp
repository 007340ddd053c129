#include "passes/targets/workarounds/size_speller.h"

#include <algorithm>

namespace onnx_fix::passes {

using sizes::Atom;
using sizes::Size;

void SizeSpeller::offer(Value tensor, const sizes::Dims& dims) {
  std::int64_t axis = 0;
  for (const Size size : dims) {
    if (size.is_known() && !size.is_constant()) axes_.try_emplace(key_of(size), tensor, axis);
    ++axis;
  }
}

bool SizeSpeller::can_spell(Size size) const {
  if (!size.is_known()) return false;
  if (size.is_constant() || axes_.contains(key_of(size))) return true;
  const auto can_spell_atom = [&](const Atom* atom) {
    // Div truncates, which is the same as rounding down only from 0 on.
    return axes_.contains(key_of(size_of(atom))) ||
           (atom->kind == Atom::Kind::floor_divide && atom->left.lower() >= 0 &&
            atom->right.lower() >= 1 && can_spell(atom->left) && can_spell(atom->right));
  };
  return std::ranges::all_of(size.polynomial()->terms, [&](const sizes::Term& term) {
    return std::ranges::all_of(term.atoms, can_spell_atom);
  });
}

bool SizeSpeller::can_spell_all(const sizes::Dims& dims) const {
  return std::ranges::all_of(dims, [&](Size size) { return can_spell(size); });
}

Value SizeSpeller::scalar(Size size) {
  if (size.is_constant()) return b_.integer(size.offset());
  if (const auto found = scalars_.find(key_of(size)); found != scalars_.end()) return found->second;
  const Value computed = compute(size);
  return scalars_[key_of(size)] = computed;
}

Value SizeSpeller::compute(Size size) {
  if (const auto found = axes_.find(key_of(size)); found != axes_.end()) {
    const Value shape = b_.shape(found->second.first);
    return b_.op("Gather", {shape, b_.integer(found->second.second)});
  }
  if (const Atom* quotient = size.atom()) {
    const Value dividend = scalar(quotient->left);
    return b_.div(dividend, scalar(quotient->right));
  }
  Value sum;
  for (const sizes::Term& term : size.polynomial()->terms) {
    Value product;
    for (const Atom* atom : term.atoms) {
      const Value factor = scalar(size_of(atom));
      product = product ? b_.mul(product, factor) : factor;
    }
    if (term.coefficient != 1) product = b_.mul(product, b_.integer(term.coefficient));
    sum = sum ? b_.add(sum, product) : product;
  }
  return size.offset() == 0 ? sum : b_.add(sum, b_.integer(size.offset()));
}

Value SizeSpeller::vector(const sizes::Dims& dims) {
  if (dims.empty()) return b_.ints({});
  Values parts;
  for (const Size size : dims)
    parts.push_back(size.is_constant() ? b_.ints({size.offset()})
                                       : b_.unsqueeze(scalar(size), {0}));
  return b_.op("Concat", parts, {{"axis", std::int64_t{0}}});
}

}  // namespace onnx_fix::passes
