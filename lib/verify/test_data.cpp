#include "lib/verify/test_data.h"

#include <fmt/format.h>

#include <charconv>
#include <filesystem>
#include <map>

#include "lib/platform/error.h"
#include "lib/platform/file.h"
#include "lib/verify/npy.h"
#include "lib/verify/pb_file.h"
#include "lib/verify/zip.h"

namespace onnx_fix::verify {
namespace {

namespace fs = std::filesystem;

/// Runs `read`, and names the place in an Error that it throws.
template <class Read>
auto reading(std::string_view place, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", place, error.what()));
  }
}

std::string whole_file(const fs::path& path) {
  const platform::InputFile file(path.string(), "the file");
  std::string bytes(file.size(), '\0');
  file.read(0, bytes);
  return bytes;
}

/// The N of PREFIX N SUFFIX.
std::optional<std::size_t> number_between(std::string_view name, std::string_view prefix,
                                          std::string_view suffix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || name.substr(static_cast<std::size_t>(end - name.data())) != suffix) {
    return std::nullopt;
  }
  return number;
}

std::multimap<std::size_t, fs::path> numbered_entries(const fs::path& folder,
                                                      std::string_view prefix,
                                                      std::string_view suffix) {
  std::multimap<std::size_t, fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const auto number = number_between(entry->path().filename().string(), prefix, suffix);
    if (number) entries.emplace(*number, entry->path());
  }
  if (error) throw Error(fmt::format("{}: {}", folder.string(), error.message()));
  return entries;
}

const Port* find_input(const Interface& interface, const std::string& name) {
  const Port* port = find_port(interface.inputs, name);
  return port != nullptr ? port : find_port(interface.defaulted_inputs, name);
}

void add_once(std::vector<Datum>& data, Datum datum) {
  if (find_datum(data, datum.name) != nullptr) {
    throw Error(fmt::format("\"{}\" is given twice", datum.name));
  }
  data.push_back(std::move(datum));
}

void require_fitting_inputs(const DataSet& set, const Interface& interface) {
  for (const Port& port : interface.inputs) {
    const Datum* given = find_datum(set.inputs, port.name);
    if (given == nullptr) {
      if (port.is_optional) continue;
      throw Error(fmt::format("nothing is given for the input \"{}\"", port.name));
    }
    for (const Array& array : given->arrays) {
      Shape shape;
      for (const std::int64_t size : array.dims) shape.push_back({.size = size});
      // A runtime takes any shape for a declared scalar, and holds no sequence to one.
      const bool binds = !port.is_sequence && port.element.shape && !port.element.shape->empty();
      const Type type{.kind = Type::Kind::tensor,
                      .dtype = array.dtype,
                      .shape = binds ? std::optional(shape) : std::nullopt};
      if (!contradicts(type, port.element)) continue;
      throw Error(fmt::format("\"{}\" is {}, and the model takes {}", port.name, array.type_text(),
                              port.element));
    }
  }
}

/// A file goes to the port that it names, or else to the port of its number.
std::vector<Datum> read_pb_files(const fs::path& folder, std::string_view side,
                                 const std::vector<Port>& ports) {
  std::vector<Datum> data;
  for (const auto& entry : numbered_entries(folder, fmt::format("{}_", side), ".pb")) {
    reading(entry.second.string(), [&] {
      if (entry.first >= ports.size()) {
        throw Error(fmt::format("the model has no such {}; it has {}", side, port_names(ports)));
      }
      Datum datum = read_pb(whole_file(entry.second), ports[entry.first]);
      if (find_port(ports, datum.name) == nullptr) datum.name = ports[entry.first].name;
      add_once(data, std::move(datum));
    });
  }
  return data;
}

std::vector<DataSet> read_set_folders(const fs::path& root, const Interface& interface) {
  std::vector<Port> inputs = interface.inputs;
  inputs.insert(inputs.end(), interface.defaulted_inputs.begin(), interface.defaulted_inputs.end());
  auto folders = numbered_entries(root, "test_data_set_", "");
  if (folders.empty()) folders.emplace(0, root);
  std::vector<DataSet> sets;
  for (const auto& [number, folder] : folders) {
    DataSet set{.label = folder.string(),
                .inputs = read_pb_files(folder, "input", inputs),
                .expected = read_pb_files(folder, "output", interface.outputs)};
    if (set.inputs.empty() && set.expected.empty()) {
      throw Error(fmt::format("{} holds no test_data_set_N folder and no input_N.pb", set.label));
    }
    reading(set.label, [&] { require_fitting_inputs(set, interface); });
    sets.push_back(std::move(set));
  }
  return sets;
}

/// numpy.savez calls its positional arguments arr_0, arr_1 …: the inputs, then the outputs.
void add_npz_member(const ZipMember& member, const Interface& interface, DataSet& set) {
  std::string key = member.name;
  if (key.ends_with(".npy")) key.resize(key.size() - 4);
  const Port* input = find_input(interface, key);
  const Port* output = find_port(interface.outputs, key);
  const auto position = number_between(key, "arr_", "");
  if (position && input == nullptr && output == nullptr) {
    if (*position < interface.inputs.size()) {
      input = &interface.inputs[*position];
    } else if (*position - interface.inputs.size() < interface.outputs.size()) {
      output = &interface.outputs[*position - interface.inputs.size()];
    }
  }
  const Port* port = input != nullptr ? input : output;
  if (port == nullptr) {
    throw Error(fmt::format("\"{}\" is none of the model's inputs ({}) or outputs ({})", key,
                            port_names(interface.inputs), port_names(interface.outputs)));
  }
  if (port->is_sequence || port->element.kind == Type::Kind::other) {
    throw Error(
        fmt::format("\"{}\" is not a tensor in the model. Use test_data_set_N folders", key));
  }
  Datum datum{.name = port->name};
  datum.arrays.push_back(reading(key, [&] { return read_npy(member.bytes, port->element.dtype); }));
  add_once(input != nullptr ? set.inputs : set.expected, std::move(datum));
}

DataSet read_npz(const std::string& path, const Interface& interface) {
  const std::string archive = whole_file(path);
  if (!archive.starts_with("PK")) {
    throw Error("it is not an .npz. Give a file from numpy.savez, or a folder of test_data_set_N");
  }
  DataSet set{.label = path};
  for (const ZipMember& member : read_zip(archive)) add_npz_member(member, interface, set);
  require_fitting_inputs(set, interface);
  return set;
}

}  // namespace

std::vector<DataSet> read_test_data(const std::string& path, const Interface& interface) {
  std::error_code error;
  if (fs::is_directory(path, error)) return read_set_folders(path, interface);
  std::vector<DataSet> sets;
  sets.push_back(reading(path, [&] { return read_npz(path, interface); }));
  return sets;
}

}  // namespace onnx_fix::verify
