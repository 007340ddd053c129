// Operators that read a shape, or give a tensor another one.

#include <algorithm>
#include <numeric>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

/// The first input's elements, in their order, in another shape.
void set_reshaped(Step& step, Dims dims) {
  const Fact* small = step.small(0);
  Fact result = small != nullptr ? *small : Fact{};
  result.dims = std::move(dims);
  step.set(std::move(result));
}

void shape(Step& step) {
  const Dims* x = step.dims(0);
  if (x == nullptr) return;
  const auto rank = std::ssize(*x);
  const auto bound = [&](std::string_view name, std::int64_t by_default) {
    const auto given = step.node.int_attr(name).value_or(by_default);
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto start = bound("start", 0);
  const auto end = std::max(start, bound("end", rank));
  step.set(Fact{.dims = Dims{end - start}, .elements = Dims(x->begin() + start, x->begin() + end)});
}

/// The products of both lists, without the factors that they share.
std::pair<Size, Size> cancelled_products(Dims from, Dims to) {
  for (Size& a : from) {
    const auto same = std::ranges::find(to, a);
    if (same != to.end() && a.is_known() && a != 0) a = *same = 1;
  }
  for (Size& a : from) {
    for (Size& b : to) {
      if (a.is_constant() || b.is_constant()) continue;
      if (const auto quotient = exact_quotient(a, b)) {
        std::tie(a, b) = std::pair(*quotient, 1);
      } else if (const auto inverse = exact_quotient(b, a)) {
        std::tie(a, b) = std::pair(1, *inverse);
      }
    }
  }
  const Size all = product(from);
  const Size given = product(to);
  const std::int64_t common = std::max<std::int64_t>(std::gcd(content(all), content(given)), 1);
  return {floor_divide(all, common), floor_divide(given, common)};
}

void reshape(Step& step) {
  auto target = step.operand("shape", 1);
  if (!target) return;
  const Dims* x = step.dims(0);
  const bool copies_zeros = step.node.int_attr("allowzero") != 1;
  bool has_literal = false;
  for (std::size_t i = 0; i < target->size(); ++i) {
    Size& size = (*target)[i];
    has_literal |= size.constant() > 0;
    if (size.is_constant()) step.require(Requirement::Kind::at_least, size, -1);
    if (size == 0 && copies_zeros) size = x != nullptr && i < x->size() ? (*x)[i] : Size::unknown();
  }
  const auto is_open = [](Size size) { return size == -1 || !size.is_known(); };
  if (x != nullptr && std::ranges::count_if(*target, is_open) <= 1) {
    Dims given = *target;
    std::erase_if(given, is_open);
    const auto [all, rest] = cancelled_products(*x, given);
    if (const auto open = std::ranges::find_if(*target, is_open); open != target->end()) {
      step.require(Requirement::Kind::multiple, all, rest);
      *open = floor_divide(all, rest);
    } else {
      step.require(Requirement::Kind::equal, all, rest,
                   has_literal && rest.is_constant() ? Requirement::Cause::literal
                                                     : Requirement::Cause::operand);
    }
  }
  set_reshaped(step, std::move(*target));
}

void flatten(Step& step) {
  const Dims* x = step.dims(0);
  if (x == nullptr) return;
  const auto axis = step.node.int_attr("axis").value_or(1) == std::ssize(*x)
                        ? x->size()
                        : step.axis(x->size(), 1);
  if (!axis) return;
  set_reshaped(step, {product(std::span(*x).first(*axis)), product(std::span(*x).subspan(*axis))});
}

void squeeze(Step& step) {
  const Dims* x = step.dims(0);
  const auto axes = x != nullptr ? step.axes(x->size(), 1) : std::nullopt;
  if (!axes) return;
  Dims dims;
  for (std::size_t i = 0; i < x->size(); ++i) {
    const Size size = (*x)[i];
    // Without axes, the rank depends on whether a dynamic size happens to be 1.
    if (axes->empty() && !size.is_constant() && size.lower() <= 1) return step.set(Fact{});
    if (axes->empty() ? size == 1 : std::ranges::count(*axes, i) > 0) {
      step.require(Requirement::Kind::equal, size, 1);
    } else {
      dims.push_back(size);
    }
  }
  set_reshaped(step, std::move(dims));
}

void unsqueeze(Step& step) {
  const auto given = step.operand("axes", 1);
  if (step.dims(0) == nullptr || !given) return;
  Dims dims = *step.dims(0);
  auto axes = step.axes(dims.size() + given->size(), 1);
  if (!axes) return;
  std::ranges::sort(*axes);
  for (const std::size_t axis : *axes)
    dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  set_reshaped(step, std::move(dims));
}

/// Sets the output, each of whose elements is the first input's at the index that `source` gives.
void set_moved(Step& step, Dims dims, const auto& source) {
  Fact result{.dims = std::move(dims)};
  const auto count = small_count(*result.dims);
  if (const Fact* x = count ? step.small(0) : nullptr; x != nullptr && !x->elements->empty()) {
    result.elements.emplace();
    result.denominator = x->denominator;
    for (std::size_t i = 0; i < *count; ++i) {
      result.elements->push_back(
          (*x->elements)[position_of(source(index_at(i, *result.dims)), *x->dims)]);
    }
  }
  step.set(std::move(result));
}

void transpose(Step& step) {
  const Dims* x = step.dims(0);
  if (x == nullptr) return;
  Ints reversed(x->size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints perm = step.node.ints_attr("perm").value_or(reversed);
  if (!std::ranges::is_permutation(perm, reversed)) return;
  Dims dims;
  for (const std::int64_t axis : perm) dims.push_back((*x)[static_cast<std::size_t>(axis)]);
  set_moved(step, std::move(dims), [&](const Ints& index) {
    Ints source(index.size());
    for (std::size_t i = 0; i < index.size(); ++i)
      source[static_cast<std::size_t>(perm[i])] = index[i];
    return source;
  });
}

void expand(Step& step) {
  const Dims* x = step.dims(0);
  auto dims = step.elements(1);
  if (x == nullptr || !dims) return;
  for (const Size size : *dims) {
    if (size.is_constant()) step.require(Requirement::Kind::at_least, size, 0);
  }
  if (dims->size() < x->size()) dims->insert(dims->begin(), x->size() - dims->size(), 1);
  for (std::size_t axis = 0; axis < x->size(); ++axis) {
    const Size own = (*x)[axis];
    Size& size = (*dims)[dims->size() - x->size() + axis];
    if (own != 1 && size != 1) {
      const bool is_literal =
          size.is_constant() || (own.is_constant() && step.input(0).source != Source::data);
      Requirement requirement{
          Requirement::Kind::broadcast, own, size,
          is_literal ? Requirement::Cause::literal : Requirement::Cause::operand, step.node};
      if (own.is_constant()) {
        std::swap(requirement.left, requirement.right);
        requirement.operand = OperandAxis{0, axis};
      }
      step.state.require(requirement);
    }
    size = size.is_known() || own.lower() > 1 || own == 1 ? step.broadcast_size(own, size) : size;
  }
  set_moved(step, std::move(*dims), std::identity{});
}

void tile(Step& step) {
  auto dims = step.elements(1);
  if (step.dims(0) == nullptr || !dims || dims->size() != step.dims(0)->size()) return;
  std::ranges::transform(*dims, *step.dims(0), dims->begin(), std::multiplies{});
  set_moved(step, std::move(*dims), std::identity{});
}

void constant_of_shape(Step& step) {
  Fact result{.dims = step.elements(0)};
  if (!result.dims) return;
  const auto count = small_count(*result.dims);
  const auto attribute = count ? step.node.attr("value") : std::nullopt;
  const auto* fill = attribute ? std::get_if<Tensor>(&*attribute) : nullptr;
  if (fill != nullptr && fill->ints.size() == 1) result.elements = Dims(*count, fill->ints.front());
  step.set(std::move(result));
}

void range(Step& step) {
  Dims operands;
  std::int64_t common = 1;
  for (std::size_t i = 0; i < 3; ++i) {
    const Fact* operand = step.small(i);
    if (operand == nullptr || operand->elements->size() != 1 || 1024 % operand->denominator != 0)
      return step.set(Dims{Size::unknown()});
    common = std::max(common, operand->denominator);
  }
  for (std::size_t i = 0; i < 3; ++i)
    operands.push_back(step.small(i)->elements->front() * (common / step.small(i)->denominator));
  const Size length = max(ceil_divide(operands[1] - operands[0], operands[2]), 0);
  Fact result{.dims = Dims{length}, .denominator = common};
  if (small_count(*result.dims)) {
    result.elements.emplace();
    for (std::int64_t i = 0; i < length.offset(); ++i)
      result.elements->push_back(operands[0] + operands[2] * i);
  }
  step.set(std::move(result));
}

void move_blocks(Step& step) {
  const Dims* x = step.dims(0);
  const Size block = step.node.int_attr("blocksize").value_or(0);
  if (x == nullptr || x->size() != 4) return;
  const auto divided = [&](Size size, Size by) {
    step.require(Requirement::Kind::multiple, size, by);
    return floor_divide(size, by);
  };
  const Dims& d = *x;
  step.set(step.node.is("DepthToSpace")
               ? Dims{d[0], divided(d[1], block * block), d[2] * block, d[3] * block}
               : Dims{d[0], d[1] * block * block, divided(d[2], block), divided(d[3], block)});
}

}  // namespace

void add_reshaping(TransferTable& table) {
  table.add({"Identity"}, [](Step& step) {
    step.share(step.small(0) != nullptr ? step.small(0) : &step.input(0));
  });
  table.add({"Shape"}, shape);
  table.add({"Size"}, [](Step& step) {
    if (const Dims* x = step.dims(0)) step.set(Fact{.dims = Dims{}, .elements = Dims{product(*x)}});
  });
  table.add({"Reshape"}, reshape);
  table.add({"Flatten"}, flatten);
  table.add({"Squeeze"}, squeeze);
  table.add({"Unsqueeze"}, unsqueeze);
  table.add({"Transpose"}, transpose);
  table.add({"Expand"}, expand);
  table.add({"Tile"}, tile);
  table.add({"ConstantOfShape"}, constant_of_shape);
  table.add({"Range"}, range);
  table.add({"DepthToSpace", "SpaceToDepth"}, move_blocks);
}

}  // namespace onnx_fix::sizes
