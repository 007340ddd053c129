#include "lib/compare/verdicts/batch_rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "lib/compare/verdicts/findings.h"
#include "lib/inputs/generate.h"

namespace onnx_fix::verify {
namespace {

constexpr std::int64_t batch_items = 3;

/// The axis that holds the batch, by the input's name.
using BatchAxes = std::map<std::string, std::size_t>;

bool is_called_batch(std::string symbol) {
  std::ranges::transform(symbol, symbol.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return symbol.find("batch") != std::string::npos;
}

/// The sizes that became dynamic, and that are called a batch or are the first axis.
std::set<std::string> new_batch_symbols(const Interface& tested, const Interface& original) {
  std::set<std::string> symbols;
  for (const Port& port : tested.inputs) {
    const Port* before = find_port(original.inputs, port.name);
    if (before == nullptr || !before->element.shape || !port.element.shape) continue;
    const Shape& shape = *port.element.shape;
    for (std::size_t axis = 0; axis < std::min(shape.size(), before->element.shape->size());
         ++axis) {
      const std::string& symbol = shape[axis].symbol;
      if (symbol.empty() || !(*before->element.shape)[axis].size) continue;
      if (axis == 0 || is_called_batch(symbol)) symbols.insert(symbol);
    }
  }
  if (std::ranges::any_of(symbols, is_called_batch)) {
    std::erase_if(symbols, [](const std::string& symbol) { return !is_called_batch(symbol); });
  }
  return symbols;
}

/// Empty if some input has the size twice, or is not a tensor, and so cannot be split into items.
BatchAxes axes_with_symbol(const Interface& interface, const std::string& symbol) {
  BatchAxes axes;
  for (const Port& port : interface.inputs) {
    const Shape shape = port.element.shape.value_or(Shape());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].symbol != symbol) continue;
      if (port.is_sequence || !axes.emplace(port.name, axis).second) return {};
    }
  }
  return axes;
}

/// One position along an axis, which keeps the size 1.
Array item_of(const Array& array, std::size_t axis, std::size_t position) {
  Array item{.dtype = array.dtype, .dims = array.dims};
  item.dims[axis] = 1;
  if (array.size() == 0) return item;
  std::size_t run = 1;
  for (const std::int64_t size : std::span(array.dims).subspan(axis + 1)) {
    run *= static_cast<std::size_t>(size);
  }
  const std::size_t width = array.bytes.size() / array.size();
  const std::size_t stride = run * static_cast<std::size_t>(array.dims[axis]);
  for (std::size_t start = position * run; start < array.size(); start += stride) {
    item.bytes.append(array.bytes, start * width, run * width);
    if (array.dtype != DType::string) continue;
    const auto strings = std::span(array.strings).subspan(start, run);
    item.strings.insert(item.strings.end(), strings.begin(), strings.end());
  }
  return item;
}

/// A batch, with the other sizes of a set that is known to run, and then each of its items.
std::vector<DataSet> batch_and_items(const Side& tested, const DataSet& known,
                                     const BatchAxes& axes) {
  InputShapes shapes;
  for (const Datum& input : known.inputs) {
    if (!input.arrays.empty()) shapes[input.name] = input.arrays.front().dims;
  }
  for (const auto& [name, axis] : axes) shapes.at(name).at(axis) = batch_items;
  // Integers of unknown meaning, such as token types, may take only 0 and 1.
  std::vector<DataSet> sets{generate_inputs(tested.interface(), tested.model(), nullptr, shapes,
                                            {.lowest = 0, .highest = 1})};
  for (std::size_t k = 0; k < batch_items; ++k) {
    DataSet item = sets.front();
    for (Datum& input : item.inputs) {
      if (const auto axis = axes.find(input.name); axis != axes.end()) {
        input.arrays.front() = item_of(input.arrays.front(), axis->second, k);
      }
    }
    sets.push_back(std::move(item));
  }
  return sets;
}

/// The axis of an output that has one row for each item; none for a total or a merged axis.
std::optional<std::size_t> row_axis(const Datum& whole, const Datum& item) {
  if (whole.arrays.size() != 1 || item.arrays.size() != 1 || !whole.arrays[0].is_numeric())
    return {};
  const Ints& dims = whole.arrays[0].dims;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    Ints one = dims;
    if (std::exchange(one[axis], 1) == batch_items && one == item.arrays[0].dims) return axis;
  }
  return {};
}

void judge_one_batch(const Side& tested, const std::string& symbol,
                     const std::vector<DataSet>& sets, Tolerance tolerance, Verdict& verdict) {
  const Results alone = tested.run(sets);
  Results together{{.runs = std::vector<Run>(sets.size())}, &tested};
  for (const Port& output : tested.interface().outputs) {
    const Datum* whole = alone.value(0, output.name);
    for (std::size_t k = 0; k < batch_items && whole != nullptr; ++k) {
      const Datum* item = alone.value(k + 1, output.name);
      const auto axis = item != nullptr ? row_axis(*whole, *item) : std::nullopt;
      if (!axis) continue;
      together.runs[k + 1].values.push_back(
          {.name = output.name, .arrays = {item_of(whole->arrays[0], *axis, k)}});
    }
  }
  const Criteria criteria{.tolerance = tolerance,
                          .precision = precision_of(tested.model(), Quantised::weights)};
  std::vector<std::string> same;
  for (const ComparedValue& output : compare(alone, together, sets, criteria).values) {
    if (output.departing_sets.empty()) {
      if (output.differences.size() == batch_items) same.push_back(output.name);
      continue;
    }
    const Difference difference = output.overall();
    Finding finding = finding_at(
        batch_rows_differ, tested.file().graph().find(output.name).producer(),
        fmt::format(R"(with {} = {}, "{}" has other rows than the items give one by one. It {})",
                    symbol, batch_items, output.name, difference.extent()),
        "if the model is meant to mix the items, give the size another name than batch",
        departure_of(output.name, difference, tested, sets.front(), "the items one by one"));
    if (!is_called_batch(symbol)) {
      finding.severity = Severity::warning;
      finding.hint = "this is expected if the size is a length and not a batch";
    }
    verdict.findings.push_back(std::move(finding));
    return;
  }
  verdict.verification.details.push_back(
      same.empty() ? fmt::format("no output could be compared item by item along {}", symbol)
                   : fmt::format("{}: the same rows with {} = {} as item by item",
                                 fmt::join(same, ", "), symbol, batch_items));
}

}  // namespace

void judge_batch_rows(const Trial& trial, Tolerance tolerance, Verdict& verdict) {
  const Side& tested = *trial.tested.side;
  const Interface& original = trial.original->side->interface();
  std::size_t known = 0;
  while (known < trial.sets.size() && !trial.tested.ran(known)) ++known;
  if (known == trial.sets.size()) return;
  for (const std::string& symbol : new_batch_symbols(tested.interface(), original)) {
    const BatchAxes axes = axes_with_symbol(tested.interface(), symbol);
    if (axes.empty()) continue;
    judge_one_batch(tested, symbol, batch_and_items(tested, trial.sets[known], axes), tolerance,
                    verdict);
  }
}

}  // namespace onnx_fix::verify
