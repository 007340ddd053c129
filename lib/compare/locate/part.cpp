#include "lib/compare/locate/part.h"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "lib/data/pb_file.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"
#include "lib/platform/text_file.h"

namespace onnx_fix::verify {
namespace {

void write_pb_files(const std::string& stem, const std::vector<Port>& ports,
                    const std::vector<Datum>& data, std::size_t& number) {
  for (const Port& port : ports) {
    if (const Datum* datum = find_datum(data, port.name))
      platform::write_file(fmt::format("{}_{}.pb", stem, number++), write_pb(*datum, port));
  }
}

}  // namespace

std::optional<std::vector<Datum>> values_at(const Side& side, const DataSet& set,
                                            const Values& values) {
  const DataSet fitted{.inputs = fitted_inputs(set.inputs, side.interface())};
  Excerpt excerpt{.inputs = fitted.inputs, .float16 = Float16::rounded};
  std::ranges::copy_if(values, std::back_inserter(excerpt.outputs),
                       [](Value value) { return static_cast<bool>(value.producer()); });
  const Results results = excerpt.outputs.empty() ? Results{} : side.run(excerpt, {&fitted, 1});
  std::vector<Datum> found;
  for (const Value value : values) {
    const std::string name(value.name());
    const Datum* datum =
        value.producer() ? results.value(0, name) : find_datum(fitted.inputs, name);
    if (datum == nullptr) return std::nullopt;
    found.push_back(*datum);
  }
  return found;
}

std::optional<DataSet> data_for_part(const Side& side, const DataSet& set, const Flow& flow,
                                     const Nodes& nodes, const Values& outputs) {
  Values wanted = flow.inputs_of(nodes);
  const auto inputs = std::ssize(wanted);
  wanted.insert(wanted.end(), outputs.begin(), outputs.end());
  auto values = values_at(side, set, wanted);
  if (!values) return std::nullopt;
  const auto first = std::make_move_iterator(values->begin());
  return DataSet{.label = set.label,
                 .inputs = {first, first + inputs},
                 .expected = {first + inputs, first + std::ssize(*values)}};
}

Excerpt portable_excerpt(Nodes nodes, Values outputs, const DataSet& data) {
  return {.nodes = std::move(nodes),
          .inputs = data.inputs,
          .outputs = std::move(outputs),
          .is_portable = true,
          .results = data.expected};
}

Reproducer::Reproducer(ModelView source, Nodes nodes, Values outputs, DataSet data)
    : data_(std::move(data)),
      file_(source, portable_excerpt(std::move(nodes), std::move(outputs), data_)) {}

void Reproducer::save(const std::string& folder) const {
  namespace fs = std::filesystem;
  const std::string model = platform::join_path(folder, "model.onnx");
  const std::string set = platform::join_path(folder, "test_data_set_0");
  std::error_code error;
  if (fs::exists(model, error) || fs::exists(set, error)) {
    if (!fs::exists(model, error) || OpenModel(model).model().producer_name() != excerpt_producer) {
      throw Error(fmt::format(
          "--save-reproducer: {} holds another model or its data. Name a new folder", folder));
    }
    fs::remove_all(set, error);
  }
  platform::create_folders(set);
  const OpenModel written(file_.path());
  written.view().file.save(model, /*changed=*/false);
  const Interface& interface = written.interface();
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  write_pb_files(set + "/input", interface.inputs, data_.inputs, inputs);
  write_pb_files(set + "/input", interface.defaulted_inputs, data_.inputs, inputs);
  write_pb_files(set + "/output", interface.outputs, data_.expected, outputs);
}

}  // namespace onnx_fix::verify
