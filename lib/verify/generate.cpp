#include "lib/verify/generate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>

#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"
#include "lib/verify/symbolic_size.h"

namespace onnx_fix::verify {
namespace {

constexpr std::size_t largest_generated_bytes = std::size_t{1} << 30U;

class InputGenerator {
 public:
  InputGenerator(const Interface& interface, Graph graph, const InputShapes& shapes, Recipe recipe)
      : interface_(interface), graph_(graph), shapes_(shapes), recipe_(recipe) {
    for (const auto& [name, dims] : shapes) bind_symbols(name, dims);
  }

  /// Floats run from `lowest_real` to 2.
  DataSet make_set(double lowest_real) {
    DataSet set;
    std::vector<std::string> types;
    for (const Port& port : interface_.inputs) {
      Datum datum{.name = port.name, .is_sequence = port.is_sequence};
      for (int i = port.is_sequence ? 2 : 1; i > 0; --i) {
        datum.arrays.push_back(make_array(port, lowest_real));
      }
      types.push_back(fmt::format("{} {}", port.name, datum.arrays.front().type_text()));
      set.inputs.push_back(std::move(datum));
    }
    constexpr std::size_t most_named = 6;
    if (types.size() > most_named) {
      types.resize(most_named);
      types.back() = "…";
    }
    set.label =
        types.empty() ? "no inputs" : fmt::format("generated inputs ({})", fmt::join(types, ", "));
    return set;
  }

 private:
  /// A size given for one input holds for every dimension of that name.
  void bind_symbols(const std::string& name, const Ints& dims) {
    const Port* port = find_port(interface_.inputs, name);
    if (port == nullptr) {
      throw Error(fmt::format("--input-shape names \"{}\", and the model's inputs are {}", name,
                              port_names(interface_.inputs)));
    }
    if (!port->element.shape) return;
    const Shape& declared = *port->element.shape;
    const auto fits = [](const Dim& dim, std::int64_t size) {
      return dim.size.value_or(size) == size;
    };
    if (!std::ranges::equal(declared, dims, fits)) {
      throw Error(fmt::format("--input-shape gives \"{}\" the shape [{}], and the model takes {}",
                              name, fmt::join(dims, ", "), port->element));
    }
    for (std::size_t i = 0; i < dims.size(); ++i) {
      if (!declared[i].symbol.empty()) symbols_[declared[i].symbol] = dims[i];
    }
  }

  [[nodiscard]] std::int64_t size_of(const Dim& dim) const {
    const auto size_of_name = [&](std::string_view name) {
      const auto bound = symbols_.find(name);
      return bound == symbols_.end() ? recipe_.dynamic_size : bound->second;
    };
    if (dim.size) return *dim.size;
    if (symbols_.contains(dim.symbol)) return size_of_name(dim.symbol);
    const std::int64_t size = evaluate_size(dim.symbol, size_of_name).value_or(0);
    return size > 0 ? size : recipe_.dynamic_size;
  }

  [[nodiscard]] Ints dims_of(const Port& port) const {
    if (const auto given = shapes_.find(port.name); given != shapes_.end()) return given->second;
    if (!port.element.shape) {
      throw Error(fmt::format("the rank of \"{0}\" is not declared. Give --input-shape {0}:DIMS",
                              port.name));
    }
    Ints dims;
    for (const Dim& dim : *port.element.shape) dims.push_back(size_of(dim));
    return dims;
  }

  Array make_array(const Port& port, double lowest_real) {
    Array array{.dtype = port.element.dtype};
    if (!array.is_numeric() && array.dtype != DType::string) {
      throw Error(
          fmt::format("no values can be generated for \"{}\", which is {}. Give --test-data",
                      port.name, port.element));
    }
    array.dims = dims_of(port);
    const DType as_wide = array.dtype == DType::string ? DType::complex128 : array.dtype;
    if (byte_size(as_wide, array.dims).value_or(SIZE_MAX) > largest_generated_bytes) {
      throw Error(fmt::format("\"{}\" would be {}, over the 1 GiB that is generated for an input",
                              port.name, array.type_text()));
    }
    const Ints choices = is_integer(array.dtype) ? integer_choices(port, array) : Ints{0, 1};
    for (std::size_t i = array.size(); i > 0; --i) {
      if (array.dtype == DType::string) {
        array.strings.emplace_back(1, static_cast<char>('a' + below(4)));
      } else if (is_float(array.dtype)) {
        array.push_back(lowest_real +
                        (2 - lowest_real) * 0x1p-24 * static_cast<double>(below(1U << 24U)));
      } else {
        array.push_back(static_cast<double>(choices[below(choices.size())]));
      }
    }
    return array;
  }

  Ints integer_choices(const Port& port, const Array& array) {
    const std::vector<Dim> indexed = dimensions_indexed_by(graph_.find(port.name));
    Ints choices;
    if (indexed.empty() || recipe_.small_indices) {
      for (auto value = recipe_.lowest; value <= recipe_.highest; ++value) choices.push_back(value);
      return choices;
    }
    std::int64_t bound = bit_width(array.dtype) < 32 ? 127 : INT32_MAX;
    for (const Dim& dim : indexed) bound = std::clamp<std::int64_t>(size_of(dim), 1, bound);
    // Fewer choices than places along the longest axis, so that some must repeat.
    const std::int64_t longest = array.dims.empty() ? 1 : std::ranges::max(array.dims);
    const std::int64_t wanted =
        std::clamp<std::int64_t>(longest / 2, 1, std::min<std::int64_t>(bound, 1024));
    std::set<std::int64_t> distinct;
    while (std::ssize(distinct) < wanted) {
      distinct.insert(static_cast<std::int64_t>(below(static_cast<std::size_t>(bound))));
    }
    return {distinct.begin(), distinct.end()};
  }

  /// The standard fixes this engine's output, and not that of its distributions.
  std::size_t below(std::size_t bound) { return random_() % bound; }

  const Interface& interface_;
  Graph graph_;
  const InputShapes& shapes_;
  Recipe recipe_;
  std::map<std::string, std::int64_t, std::less<>> symbols_;
  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat
};

}  // namespace

std::vector<Recipe> recipes_for(const Interface& interface) {
  bool has_integers = false;
  bool is_dynamic = false;
  std::set<std::int64_t> static_sizes;
  for (const Port& port : interface.inputs) {
    has_integers = has_integers || is_integer(port.element.dtype);
    for (const Dim& dim : port.element.shape.value_or(Shape())) {
      is_dynamic = is_dynamic || !dim.size;
      if (dim.size > 1 && dim.size <= 64) static_sizes.insert(dim.size.value_or(0));
    }
  }
  // A convolution may need more than 6, and a dynamic size may have to equal a static one.
  Ints sizes{6};
  if (is_dynamic) {
    sizes.insert(sizes.end(), {2, 32});
    for (const std::int64_t size : static_sizes) {
      if (sizes.size() < 6 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
  }
  std::vector<Recipe> recipes;
  for (const std::int64_t size : sizes) {
    // Not 0 at first, which as a divisor ends the process.
    recipes.push_back({.dynamic_size = size, .lowest = 1, .highest = 4});
    if (!has_integers) continue;
    recipes.push_back({.dynamic_size = size, .lowest = 0, .highest = 1, .small_indices = true});
    recipes.push_back({.dynamic_size = size, .lowest = 0, .highest = 0, .small_indices = true});
  }
  return recipes;
}

std::vector<DataSet> generate_inputs(const Interface& interface, Graph graph,
                                     const InputShapes& shapes, const Recipe& recipe) {
  InputGenerator generator(interface, graph, shapes, recipe);
  std::vector<DataSet> sets;
  sets.push_back(generator.make_set(-2));
  // Positive too, or a logarithm or a root would leave only NaN to compare.
  sets.push_back(generator.make_set(0.1));
  return sets;
}

}  // namespace onnx_fix::verify
