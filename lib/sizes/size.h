#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Integer expressions in the sizes of a model's inputs. Each is a polynomial whose variables are
// atoms: symbols, floor divisions, minima and maxima. Polynomials are interned in a canonical form,
// so == is a comparison of pointers, and one that grows too large becomes unknown.

namespace onnx_fix::sizes {

struct Atom;
struct Polynomial;
class Algebra;

/// A value for each symbol.
using Assignment = std::map<const Atom*, std::int64_t>;

class Size {
 public:
  Size(std::int64_t number = 0) : offset_(number) {}
  Size(const Polynomial* polynomial, std::int64_t offset)
      : polynomial_(polynomial), offset_(offset) {}
  /// Arithmetic on an unknown size gives an unknown size.
  static Size unknown();

  [[nodiscard]] bool is_known() const;
  [[nodiscard]] bool is_constant() const { return polynomial_ == nullptr; }
  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return is_constant() ? std::optional(offset_) : std::nullopt;
  }
  /// The atom, if the size is one atom and nothing more.
  [[nodiscard]] const Atom* atom() const;
  /// In the order of their creation.
  [[nodiscard]] std::span<const Atom* const> symbols() const;
  [[nodiscard]] bool depends_on(const Atom* symbol) const;
  /// Whether it is known, and all its symbols are sizes of the model's inputs.
  [[nodiscard]] bool follows_from_inputs() const;

  /// Bounds that hold at every size. They may be infinite, and need not be tight.
  [[nodiscard]] double lower() const;
  [[nodiscard]] double upper() const;

  /// Nothing if a symbol has no value, or on a division by zero.
  [[nodiscard]] std::optional<std::int64_t> evaluate(const Assignment& values) const;
  /// The expression with some of its symbols replaced by numbers.
  [[nodiscard]] Size substitute(const Assignment& values) const;

  /// The size is `polynomial() + offset()`. The polynomial of a constant is null.
  [[nodiscard]] const Polynomial* polynomial() const { return polynomial_; }
  [[nodiscard]] std::int64_t offset() const { return offset_; }

  /// Whether the forms are equal. Two unknown sizes have equal forms.
  bool operator==(const Size&) const = default;

 private:
  const Polynomial* polynomial_ = nullptr;
  std::int64_t offset_ = 0;
};
using Dims = std::vector<Size>;

struct Atom {
  enum class Kind : std::uint8_t {
    /// A dynamic size of an input, which is taken to be at least 1.
    input,
    /// The number of entries that a mask selects, as after NonZero.
    selected,
    /// Another size that depends on data.
    data,
    /// A size that the inference could not follow.
    opaque,
    floor_divide,
    min,
    max,
  };
  Kind kind = Kind::input;
  int id = 0;
  int weight = 1;
  std::string name;
  Size left;
  Size right;
  /// The least value of a symbol.
  std::int64_t least = 0;
  Algebra* algebra = nullptr;

  [[nodiscard]] bool is_symbol() const { return kind <= Kind::opaque; }
};

struct Term {
  std::int64_t coefficient = 1;
  /// By id, and repeated for a power.
  std::vector<const Atom*> atoms;
};

struct Polynomial {
  std::vector<Term> terms;
  std::vector<const Atom*> symbols;
  int weight = 0;
  Algebra* algebra = nullptr;
  // The cached bounds, which are valid while `epoch` is the algebra's.
  mutable int epoch = -1;
  mutable double lower = 0;
  mutable double upper = 0;
};

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator-(Size a);
Size operator*(Size a, Size b);
Size product(std::span<const Size> factors);
/// Rounds down, as Python does.
Size floor_divide(Size a, Size b);
Size ceil_divide(Size a, Size b);
/// Rounds towards zero, as ONNX's Div does.
Size truncating_divide(Size a, Size b);
/// The quotient, if the division leaves no remainder at any size.
std::optional<Size> exact_quotient(Size a, Size b);
Size min(Size a, Size b);
Size max(Size a, Size b);
/// 1 where a < b, and 0 elsewhere.
Size is_less(Size a, Size b);
Size is_equal(Size a, Size b);
/// `condition` is 0 or 1.
Size choose(Size condition, Size a, Size b);
/// The greatest number that divides every coefficient.
std::int64_t content(Size size);
Size size_of(const Atom* atom);

/// In Python's syntax: "2*batch + (height + 1)//2".
std::string format_as(Size size);
/// Reads sums, products and floor divisions of numbers and names. Anything else is unknown.
Size parse_size(std::string_view text, const std::function<Size(std::string_view)>& look_up);

}  // namespace onnx_fix::sizes
