// Fourier transforms of a fixed length, as products with their matrix.

#include "lib/tensor/portable_math.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// From `inputs` numbers of `input_parts` each (1 if real, 2 if complex) to `outputs` numbers.
struct Transform {
  std::int64_t length = 0;
  std::int64_t inputs = 0;
  std::int64_t input_parts = 1;
  bool is_inverse = false;
  bool is_onesided = false;

  [[nodiscard]] bool gives_reals() const { return is_inverse && is_onesided; }
  [[nodiscard]] std::int64_t outputs() const {
    return is_onesided && !is_inverse ? (length / 2) + 1 : length;
  }
  [[nodiscard]] std::int64_t output_parts() const { return gives_reals() ? 1 : 2; }

  /// How often an input counts. Half a spectrum stands for its conjugate too.
  [[nodiscard]] double weight(std::int64_t j) const {
    const bool is_beyond = gives_reals() ? 2 * j > length : j >= length;
    const double count = is_beyond ? 0 : gives_reals() && j > 0 && 2 * j < length ? 2 : 1;
    return is_inverse ? count / static_cast<double>(length) : count;
  }

  /// [inputs, input_parts, outputs * output_parts].
  [[nodiscard]] Tensor matrix(DType dtype) const {
    constexpr std::int64_t most_elements = 5 * max_table_size;
    require(length > 0 && length <= max_table_size && input_parts <= 2 &&
                inputs * input_parts * outputs() * output_parts() <= most_elements,
            "its matrix would be very large");
    std::vector<double> elements;
    for (std::int64_t row = 0; row < inputs * input_parts; ++row) {
      const auto j = row / input_parts;
      for (std::int64_t k = 0; k < outputs(); ++k) {
        // An imaginary part is a quarter turn ahead.
        const auto [cos, sin] = unit_vector(
            ((is_inverse ? 4 : -4) * (j * k % length)) + (row % input_parts * length), 4 * length);
        elements.push_back(weight(j) * cos);
        if (!gives_reals()) elements.push_back(weight(j) * sin);
      }
    }
    return Tensor::of_reals(dtype, {inputs, input_parts, outputs() * output_parts()}, elements);
  }
};

std::int64_t one_number(const Site& s, std::string_view name, std::int64_t fallback) {
  const Ints given = s.list(name);
  return given.empty() ? fallback : given.front();
}

}  // namespace

Results dft_with_axis(Site& s) {
  require_form(s.version() >= 20 && !s.input(2), "its axis is given");
  return s.b.copy(s.node, {s.x, s.input(1), s.b.integer(s.axis(-2))});
}

Results dft_by_matmul(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  const auto axis = s.axis(s.version() < 20 ? s.integer("axis") : one_number(s, "axis", -2));
  require(axis < s.rank() - 1, "its axis is out of range");
  Transform transform{.inputs = s.size(axis),
                      .input_parts = s.size(s.rank() - 1),
                      .is_inverse = s.integer("inverse") != 0,
                      .is_onesided = s.integer("onesided") != 0};
  transform.length = one_number(
      s, "dft_length", transform.gives_reals() ? 2 * (transform.inputs - 1) : transform.inputs);
  Ints swap = counting(0, s.rank());
  const auto kept = s.rank() - 2;
  std::swap(swap[static_cast<std::size_t>(axis)], swap[static_cast<std::size_t>(kept)]);
  const auto swapped = [&](Expr value) { return axis == kept ? value : Transpose(value, swap); };

  const Expr x = s.wide();
  Tensor matrix = transform.matrix(x->dtype());
  matrix.dims = {matrix.dims[0] * matrix.dims[1], matrix.dims[2]};
  const Expr rows = reshaped(s, swapped(x), kept, {s.ints({matrix.dims[0]})});
  const Values sizes{s.ints({transform.outputs()}), s.ints({transform.output_parts()})};
  return swapped(reshaped(s, MatMul(rows, s.b.constant(matrix)), kept, sizes)).to(s.dtype());
}

// Each bin is a filter that slides over the signal.
Results stft_by_conv(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  require(s.rank() == 3, "its signal does not have 3 dimensions");
  const Expr window = s.input(2);
  const auto length = one_number(s, "frame_length", window->dim(0).value_or(0));
  const auto step = one_number(s, "frame_step", 0);
  require(length > 0 && step > 0, "the length of its frames is not fixed");
  const Transform transform{.length = length,
                            .inputs = length,
                            .input_parts = s.size(2),
                            .is_onesided = s.integer("onesided", 1) != 0};
  const Expr x = s.wide();
  Expr filters = Transpose(Expr(s.b, s.b.constant(transform.matrix(x->dtype()))), {2, 1, 0});
  if (window) filters = filters * window.to(x->dtype());
  const Expr bins = Op("Conv", {Transpose(x, {0, 2, 1}), filters},
                       {{"kernel_shape", Ints{length}}, {"strides", Ints{step}}});
  return reshaped(s, Transpose(bins, {0, 2, 1}), 2, {s.ints({transform.outputs()}), s.ints({2})})
      .to(s.dtype());
}

}  // namespace onnx_fix::passes::lowerings
