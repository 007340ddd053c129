#include "passes/sizes/support/size_builder.h"

#include <algorithm>

#include "passes/support/calls.h"

namespace onnx_fix::passes {

using sizes::Atom;
using sizes::Dims;
using sizes::Size;

Value SizeBuilder::atom(const Atom& atom) {
  if (atom.is_symbol()) {
    const auto& place =
        *std::ranges::find(inference_.input_sizes(), &atom, &sizes::InputSize::symbol);
    return rw_.op("Gather",
                  {rw_.shape(place.input), rw_.ints({static_cast<std::int64_t>(place.axis)})});
  }
  const Value a = size(atom.left);
  const Value b = size(atom.right);
  if (atom.kind == Atom::Kind::floor_divide) {
    return atom.left.lower() >= 0 && atom.right.lower() > 0
               ? rw_.div(a, b)
               : calls::divide_integers(rw_, a, b, true);
  }
  return rw_.op(atom.kind == Atom::Kind::min ? "Min" : "Max", {a, b});
}

Value SizeBuilder::size(Size size) {
  if (size.is_constant()) return rw_.ints({size.offset()});
  Value& total = built_[{size.polynomial(), size.offset()}];
  if (total) return total;
  if (size.atom() != nullptr) return total = atom(*size.atom());
  Value sum = size.offset() != 0 ? rw_.ints({size.offset()}) : Value{};
  for (const sizes::Term& term : size.polynomial()->terms) {
    Value part = term.coefficient != 1 ? rw_.ints({term.coefficient}) : Value{};
    for (const Atom* factor : term.atoms) {
      const Value value = this->size(size_of(factor));
      part = part ? rw_.mul(value, part) : value;
    }
    sum = sum ? rw_.add(part, sum) : part;
  }
  return total = sum;
}

Value SizeBuilder::join(const Dims& entries, Value original) {
  Values parts;
  Ints numbers;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].is_constant()) {
      numbers.push_back(entries[i].offset());
      continue;
    }
    if (!numbers.empty()) parts.push_back(rw_.ints(std::exchange(numbers, {})));
    parts.push_back(entries[i].follows_from_inputs()
                        ? size(entries[i])
                        : rw_.op("Gather", {original, rw_.ints({static_cast<std::int64_t>(i)})}));
  }
  if (!numbers.empty() || parts.empty()) parts.push_back(rw_.ints(numbers));
  return rw_.concat(parts);
}

Value SizeBuilder::shape(const Dims& dims) { return join(dims, {}); }

void SizeBuilder::set_shape(Node node, std::size_t position, const Dims& entries) {
  rw_.move_to(node);
  rw_.set_input(node, position, join(entries, node.input(position)));
}

}  // namespace onnx_fix::passes
