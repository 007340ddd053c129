#include "lib/inputs/generate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <random>
#include <set>

#include "lib/inputs/roles.h"
#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

constexpr std::size_t largest_generated_bytes = std::size_t{1} << 30U;

class InputGenerator {
 public:
  InputGenerator(const Interface& interface, std::vector<Graph> graphs, const InputShapes& shapes,
                 Recipe recipe)
      : interface_(interface), graphs_(std::move(graphs)), shapes_(shapes), recipe_(recipe) {
    for (const Port& port : interface.inputs) {
      const Shape declared = port.element.shape.value_or(Shape());
      const Ints& dims = shapes.at(port.name);
      for (std::size_t i = 0; i < std::min(declared.size(), dims.size()); ++i) {
        if (declared[i].size) continue;
        smallest_dynamic_size_ = std::min(smallest_dynamic_size_.value_or(dims[i]), dims[i]);
        if (!declared[i].symbol.empty()) symbols_[declared[i].symbol] = dims[i];
      }
    }
  }

  DataSet make_set() {
    DataSet set;
    std::vector<std::string> types;
    for (const Port& port : interface_.inputs) {
      Datum datum{.name = port.name, .is_sequence = port.is_sequence};
      for (int i = port.is_sequence ? 2 : 1; i > 0; --i) {
        datum.arrays.push_back(make_array(port));
      }
      types.push_back(fmt::format("{} {}", port.name, datum.arrays.front().type_text()));
      set.inputs.push_back(std::move(datum));
    }
    constexpr std::size_t most_named = 4;
    if (types.size() > most_named) {
      types.resize(most_named);
      types.back() = "…";
    }
    set.label = types.empty() ? "none" : fmt::to_string(fmt::join(types, ", "));
    return set;
  }

 private:
  /// A size that is not known is guessed to be small, so that an index into it is in range.
  [[nodiscard]] std::int64_t size_of(const Dim& dim) const {
    if (dim.size) return *dim.size;
    const auto known = symbols_.find(dim.symbol);
    return known != symbols_.end() ? known->second : smallest_dynamic_size_.value_or(2);
  }

  Array make_array(const Port& port) {
    const double lowest_real = recipe_.is_positive ? 0.1 : -2;
    const double highest_real = recipe_.is_fraction ? 1 : 2;
    Array array{.dtype = port.element.dtype};
    if (!array.is_numeric() && array.dtype != DType::string) {
      throw Error(
          fmt::format("no values can be generated for \"{}\", which is {}. Give --test-data",
                      port.name, port.element));
    }
    array.dims = shapes_.at(port.name);
    const DType as_wide = array.dtype == DType::string ? DType::complex128 : array.dtype;
    if (byte_size(as_wide, array.dims).value_or(SIZE_MAX) > largest_generated_bytes) {
      throw Error(fmt::format("\"{}\" would be {}, over the 1 GiB that is generated for an input",
                              port.name, array.type_text()));
    }
    const auto masks = [&](Graph graph) { return is_mask(graph.find(port.name)); };
    if (array.is_numeric() && std::ranges::any_of(graphs_, masks))
      return with_mask(std::move(array));
    const Ints choices = is_integer(array.dtype) ? integer_choices(port, array) : Ints{};
    for (std::size_t i = array.size(); i > 0; --i) {
      if (array.dtype == DType::string) {
        array.strings.emplace_back(1, static_cast<char>('a' + below(4)));
      } else if (is_float(array.dtype)) {
        array.push_back(lowest_real + (highest_real - lowest_real) * 0x1p-24 *
                                          static_cast<double>(below(1U << 24U)));
      } else if (array.dtype == DType::boolean) {
        // The two kinds of set have opposite truth values, so that both branches of an If run.
        array.push_back((below(2) == 1) != recipe_.is_positive ? 1 : 0);
      } else {
        array.push_back(static_cast<double>(choices[below(choices.size())]));
      }
    }
    return array;
  }

  /// Ones and then zeros, as a batch is padded: no row is empty. A mask of
  /// bools may mark the padding instead, so there no row is full either.
  Array with_mask(Array array) {
    const auto length = static_cast<std::size_t>(array.dims.empty() ? 1 : array.dims.back());
    for (std::size_t start = 0, size = array.size(); start < size; start += length) {
      const bool is_bool = array.dtype == DType::boolean;
      const std::size_t ones = is_bool     ? (length > 1 ? 1 + below(length - 1) : below(2))
                               : start > 0 ? 1 + below(length)
                               : recipe_.is_positive ? length
                                                     : length - (length / 3);
      for (std::size_t i = 0; i < length; ++i) array.push_back(i < ones ? 1 : 0);
    }
    return array;
  }

  Ints integer_choices(const Port& port, const Array& array) {
    std::vector<Dim> indexed;
    for (const Graph graph : graphs_)
      std::ranges::copy(dimensions_indexed_by(graph.find(port.name)), std::back_inserter(indexed));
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

  /// The C++ standard fixes this engine's output but not that of its distributions, so none is
  /// used.
  std::size_t below(std::size_t bound) { return random_() % bound; }

  const Interface& interface_;
  std::vector<Graph> graphs_;
  const InputShapes& shapes_;
  Recipe recipe_;
  std::map<std::string, std::int64_t, std::less<>> symbols_;
  std::optional<std::int64_t> smallest_dynamic_size_;
  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat
};

}  // namespace

std::vector<Recipe> recipes_for(const Interface& interface) {
  // The first recipe avoids 0, since an integer division by it kills ONNX Runtime.
  // The second is for floats that hold an index or a size, as the boxes of RoiAlign do.
  std::vector<Recipe> recipes{
      {.lowest = 1, .highest = 4},
      {.lowest = 1, .highest = 4, .is_positive = true},
      {.lowest = 1, .highest = 4, .is_positive = true, .is_fraction = true}};
  const auto holds_integers = [](const Port& port) { return is_integer(port.element.dtype); };
  if (std::ranges::any_of(interface.inputs, holds_integers)) {
    recipes.push_back({.lowest = 0, .highest = 1, .small_indices = true, .is_positive = true});
    recipes.push_back({.lowest = 0, .highest = 0, .small_indices = true, .is_positive = true});
  }
  return recipes;
}

DataSet generate_inputs(const Interface& interface, const Model& model, const Model* original,
                        const InputShapes& shapes, const Recipe& recipe) {
  std::vector<Graph> graphs{model.main_graph()};
  if (original != nullptr) graphs.push_back(original->main_graph());
  return InputGenerator(interface, std::move(graphs), shapes, recipe).make_set();
}

}  // namespace onnx_fix::verify
