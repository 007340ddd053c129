// The canonical form of polynomials, and their sums and products.

#include "lib/sizes/detail/algebra.h"
#include "lib/tensor/overflow.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace onnx_fix::sizes {
namespace {

/// The number of atoms that an expression may spell out. It bounds the cost of every operation.
constexpr int max_weight = 96;
/// The product of two such coefficients still fits in 64 bits.
constexpr std::int64_t max_coefficient = (std::int64_t{1} << 31) - 1;

constinit const Polynomial unknown_polynomial;

bool by_id(const Atom* a, const Atom* b) { return a->id < b->id; }

/// Higher degrees first. Long division needs an order that multiplication keeps.
bool comes_first(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, by_id);
}

bool is_small(std::int64_t number) {
  return number >= -max_coefficient && number <= max_coefficient;
}

int weight_of(Size size) { return size.is_constant() ? 0 : size.polynomial()->weight; }

Algebra& algebra_of(Size a, Size b) { return *(a.is_constant() ? b : a).polynomial()->algebra; }

/// The offset is a term without atoms.
std::vector<Term> all_terms(Size size) {
  auto terms = size.is_constant() ? std::vector<Term>{} : size.polynomial()->terms;
  if (size.offset() != 0) terms.push_back({size.offset(), {}});
  return terms;
}

std::vector<const Atom*> symbols_in(const std::vector<Term>& terms) {
  std::vector<const Atom*> symbols;
  for (const Term& term : terms) {
    for (const Atom* atom : term.atoms) {
      if (atom->is_symbol()) symbols.push_back(atom);
      for (const Size operand : {atom->left, atom->right}) {
        symbols.insert(symbols.end(), operand.symbols().begin(), operand.symbols().end());
      }
    }
  }
  std::ranges::sort(symbols, by_id);
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

}  // namespace

Size Size::unknown() { return {&unknown_polynomial, 0}; }
bool Size::is_known() const { return polynomial_ != &unknown_polynomial; }

const Atom* Size::atom() const {
  if (is_constant() || offset_ != 0 || polynomial_->terms.size() != 1) return nullptr;
  const Term& term = polynomial_->terms.front();
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms.front() : nullptr;
}

std::span<const Atom* const> Size::symbols() const {
  if (is_constant()) return {};
  return polynomial_->symbols;
}

bool Size::depends_on(const Atom* symbol) const {
  return std::ranges::count(symbols(), symbol) > 0;
}

bool Size::follows_from_inputs() const {
  return is_known() && std::ranges::all_of(symbols(), [](const Atom* symbol) {
           return symbol->kind == Atom::Kind::input;
         });
}

Atom& Algebra::new_atom(Atom::Kind kind) {
  return atoms_.emplace_back(
      Atom{.kind = kind, .id = static_cast<int>(atoms_.size()), .algebra = this});
}

Size Algebra::symbol(Atom::Kind kind, std::string name, std::int64_t least) {
  Atom& atom = new_atom(kind);
  atom.name = std::move(name);
  atom.least = least;
  return size_of(&atom);
}

Size Algebra::apply(Atom::Kind kind, Size left, Size right) {
  const Atom*& interned =
      applied_[{kind, {left.polynomial(), left.offset()}, {right.polynomial(), right.offset()}}];
  if (interned == nullptr) {
    Atom& atom = new_atom(kind);
    atom.left = left;
    atom.right = right;
    atom.weight = 2 + weight_of(left) + weight_of(right);
    interned = &atom;
  }
  return size_of(interned);
}

Size Algebra::sum(std::vector<Term> terms, std::int64_t offset) {
  std::ranges::sort(terms, comes_first);
  std::vector<Term> gathered;
  for (Term& term : terms) {
    const bool is_alike = !gathered.empty() && gathered.back().atoms == term.atoms;
    if (!term.atoms.empty() && !is_alike) {
      gathered.push_back(std::move(term));
      continue;
    }
    std::int64_t& total = is_alike ? gathered.back().coefficient : offset;
    if (add_overflows(total, term.coefficient, total)) return Size::unknown();
  }
  std::erase_if(gathered, [](const Term& term) { return term.coefficient == 0; });
  if (gathered.empty()) return offset;

  std::vector<std::int64_t> key;
  int weight = 0;
  for (const Term& term : gathered) {
    if (!is_small(term.coefficient)) return Size::unknown();
    key.insert(key.end(), {term.coefficient, std::ssize(term.atoms)});
    for (const Atom* atom : term.atoms) {
      key.push_back(atom->id);
      weight += atom->weight;
    }
  }
  if (weight > max_weight || !is_small(offset)) return Size::unknown();
  const auto [entry, is_new] = polynomials_.try_emplace(std::move(key));
  if (is_new) {
    auto symbols = symbols_in(gathered);
    entry->second = {std::move(gathered), std::move(symbols), weight, this};
  }
  return {&entry->second, offset};
}

void Algebra::raise_least(const Atom* symbol, std::int64_t least) {
  if (least <= symbol->least) return;
  atoms_[static_cast<std::size_t>(symbol->id)].least = least;
  ++epoch_;
}

Size size_of(const Atom* atom) { return atom->algebra->sum({{1, {atom}}}, 0); }

Size operator+(Size a, Size b) {
  std::int64_t offset = 0;
  if (!a.is_known() || !b.is_known() || add_overflows(a.offset(), b.offset(), offset))
    return Size::unknown();
  if (a.is_constant() && b.is_constant()) return offset;
  if (!is_small(offset)) return Size::unknown();
  if (a.is_constant() || b.is_constant()) return {(a.is_constant() ? b : a).polynomial(), offset};
  std::vector<Term> terms = a.polynomial()->terms;
  terms.insert(terms.end(), b.polynomial()->terms.begin(), b.polynomial()->terms.end());
  return algebra_of(a, b).sum(std::move(terms), offset);
}

Size operator-(Size a) { return a * -1; }

Size operator-(Size a, Size b) {
  if (a.is_known() && a.polynomial() == b.polynomial()) return a.offset() + -Size(b.offset());
  return a + -b;
}

Size operator*(Size a, Size b) {
  if (a == 0 || b == 0) return 0;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!a.is_known() || !b.is_known()) return Size::unknown();
  if (a.is_constant() && b.is_constant()) {
    std::int64_t number = 0;
    return multiply_overflows(a.offset(), b.offset(), number) ? Size::unknown() : number;
  }
  if (!is_small(a.offset()) || !is_small(b.offset()) || weight_of(a) + weight_of(b) > max_weight)
    return Size::unknown();
  std::vector<Term> terms;
  const std::vector<Term> of_b = all_terms(b);
  for (const Term& x : all_terms(a)) {
    for (const Term& y : of_b) {
      Term& term = terms.emplace_back(Term{x.coefficient * y.coefficient, {}});
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms), by_id);
    }
  }
  return algebra_of(a, b).sum(std::move(terms), 0);
}

Size product(std::span<const Size> factors) {
  return std::accumulate(factors.begin(), factors.end(), Size(1), std::multiplies{});
}

std::int64_t content(Size size) {
  if (!size.is_known() || size.offset() == INT64_MIN) return 1;
  std::int64_t divisor = std::abs(size.offset());
  if (size.is_constant()) return divisor;
  for (const Term& term : size.polynomial()->terms) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::optional<Size> exact_quotient(Size a, Size b) {
  if (!a.is_known() || !b.is_known() || b == 0) return std::nullopt;
  if (a == b) return 1;
  if (b == 1 || b == -1) return a * b;
  if (a.is_constant() && b.is_constant()) {
    return a.offset() % b.offset() == 0 ? std::optional<Size>(a.offset() / b.offset())
                                        : std::nullopt;
  }
  Algebra& algebra = algebra_of(a, b);
  const Term divisor = all_terms(b).front();
  Size quotient = 0;
  for (int step = 0; step < max_weight && a.is_known() && quotient.is_known(); ++step) {
    if (a == 0) return quotient;
    const Term lead = all_terms(a).front();
    if (!is_small(lead.coefficient) || lead.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(lead.atoms, divisor.atoms, by_id))
      break;
    Term term{lead.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(lead.atoms, divisor.atoms, std::back_inserter(term.atoms), by_id);
    const Size part = algebra.sum({term}, 0);
    quotient = quotient + part;
    a = a - part * b;
  }
  return std::nullopt;
}

}  // namespace onnx_fix::sizes
