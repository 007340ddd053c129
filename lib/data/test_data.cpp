#include "lib/data/test_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>

#include "lib/data/npy.h"
#include "lib/data/pb_file.h"
#include "lib/data/zip.h"
#include "lib/platform/error.h"
#include "lib/platform/file.h"
#include "lib/platform/folder.h"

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
  const auto listed = platform::entries_of(folder.string());
  if (!listed)
    throw Error(fmt::format("{}: {}", folder.generic_string(), platform::last_failure()));
  for (const platform::FolderEntry& entry : *listed) {
    if (const auto number = number_between(entry.name, prefix, suffix))
      entries.emplace(*number, folder / entry.name);
  }
  return entries;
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

bool is_inner_value(const Interface& interface, const std::string& name) {
  if (interface.inner_values.contains(name)) return true;
  return interface.takes_any_name && !name.empty() && find_input(interface, name) == nullptr &&
         find_port(interface.outputs, name) == nullptr;
}

/// A file goes to the port or inner value that it names, or else to the port of its number.
std::vector<Datum> read_pb_files(const fs::path& folder, std::string_view side,
                                 const std::vector<Port>& ports, const Interface& interface) {
  std::vector<Datum> data;
  for (const auto& entry : numbered_entries(folder, fmt::format("{}_", side), ".pb")) {
    reading(entry.second.generic_string(), [&] {
      const Port* numbered = entry.first < ports.size() ? &ports[entry.first] : nullptr;
      Datum datum = read_pb(whole_file(entry.second), numbered != nullptr ? *numbered : Port{});
      const bool names_inner = side == "output" && is_inner_value(interface, datum.name);
      if (!names_inner && find_port(ports, datum.name) == nullptr) {
        if (numbered == nullptr) {
          throw Error(fmt::format("the model has no such {}; it has {}", side, port_names(ports)));
        }
        datum.name = numbered->name;
      }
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
    DataSet set{.label = folder.generic_string(),
                .inputs = read_pb_files(folder, "input", inputs, interface),
                .expected = read_pb_files(folder, "output", interface.outputs, interface)};
    if (set.inputs.empty() && set.expected.empty()) {
      throw Error(fmt::format("{} holds no test_data_set_N folder, input_N.pb or .npz", set.label));
    }
    reading(set.label, [&] { require_fitting_inputs(set, interface); });
    sets.push_back(std::move(set));
  }
  return sets;
}

/// numpy.savez calls its positional arguments arr_0, arr_1 …: the inputs, then the outputs.
std::string name_for_key(const std::string& key, const Interface& interface) {
  const auto position = number_between(key, "arr_", "");
  if (!position || find_input(interface, key) != nullptr ||
      find_port(interface.outputs, key) != nullptr) {
    return key;
  }
  if (*position < interface.inputs.size()) return interface.inputs[*position].name;
  const std::size_t output = *position - interface.inputs.size();
  return output < interface.outputs.size() ? interface.outputs[output].name : key;
}

/// A sequence is stored as NAME[0], NAME[1] and so on, in order. False if the key is none of those.
bool add_sequence_element(const std::string& key, const ZipMember& member,
                          const std::vector<Port>& ports, std::vector<Datum>& data) {
  const Port* port = find_port(ports, key.substr(0, key.rfind('[')));
  if (port == nullptr || !port->is_sequence) return false;
  auto datum = std::ranges::find(data, port->name, &Datum::name);
  if (datum == data.end()) datum = data.insert(datum, {.name = port->name, .is_sequence = true});
  const std::string next = fmt::format("{}[{}]", port->name, datum->arrays.size());
  if (key != next) throw Error(fmt::format(R"(it is a sequence, so "{}" must come next)", next));
  datum->arrays.push_back(read_npy(member.bytes, port->element.dtype));
  return true;
}

void add_npz_member(const ZipMember& member, const Interface& interface, DataSet& set) {
  std::string key = member.name;
  if (key.ends_with(".npy")) key.resize(key.size() - 4);
  constexpr std::string_view allowance_suffix = ":allowance";
  const bool is_allowance = key.ends_with(allowance_suffix);
  const std::string name = name_for_key(
      key.substr(0, key.size() - (is_allowance ? allowance_suffix.size() : 0)), interface);
  std::vector<Datum>& results = is_allowance ? set.allowances : set.expected;
  if (reading(key, [&] {
        return add_sequence_element(name, member, interface.inputs, set.inputs) ||
               add_sequence_element(name, member, interface.outputs, results);
      })) {
    return;
  }
  const Port* input = is_allowance ? nullptr : find_input(interface, name);
  const Port* port = input != nullptr ? input : find_port(interface.outputs, name);
  if (port == nullptr && !is_inner_value(interface, name)) {
    throw Error(fmt::format(
        "\"{}\" is none of the model's inputs ({}) or outputs ({}), and no node computes it", name,
        port_names(interface.inputs), port_names(interface.outputs)));
  }
  if (port != nullptr && port->element.kind == Type::Kind::other) {
    throw Error(fmt::format("\"{}\" is neither a tensor nor a sequence in the model", name));
  }
  const DType opaque_as = port != nullptr ? port->element.dtype : DType::bfloat16;
  Datum datum{.name = name};
  datum.arrays.push_back(reading(key, [&] { return read_npy(member.bytes, opaque_as); }));
  add_once(input != nullptr ? set.inputs : results, std::move(datum));
}

void require_fitting_allowances(const DataSet& set) {
  const auto fits = [](const Array& allowance, const Array& expected) {
    return allowance.is_numeric() && (allowance.dims.empty() || allowance.dims == expected.dims);
  };
  for (const Datum& allowance : set.allowances) {
    const Datum* expected = find_datum(set.expected, allowance.name);
    if (expected != nullptr && std::ranges::equal(allowance.arrays, expected->arrays, fits))
      continue;
    throw Error(
        fmt::format(R"("{0}:allowance" must be one number, or have the shape of an expected "{0}")",
                    allowance.name));
  }
}

DataSet read_npz(const std::string& path, const Interface& interface) {
  const std::string archive = whole_file(path);
  if (!archive.starts_with("PK")) {
    throw Error("it is not an .npz. Give a file from numpy.savez, or a folder of test_data_set_N");
  }
  DataSet set{.label = path};
  for (const ZipMember& member : read_zip(archive)) add_npz_member(member, interface, set);
  require_fitting_inputs(set, interface);
  require_fitting_allowances(set);
  return set;
}

/// The archives in a folder, unless it has the layout of ONNX's tests.
std::set<std::string> archives_in(const fs::path& folder) {
  if (!numbered_entries(folder, "test_data_set_", "").empty() ||
      !numbered_entries(folder, "input_", ".pb").empty()) {
    return {};
  }
  std::set<std::string> paths;
  for (const std::string& path : platform::paths_in(folder.generic_string())) {
    if (path.ends_with(".npz")) paths.insert(path);
  }
  return paths;
}

}  // namespace

std::vector<DataSet> read_test_data(const std::string& path, const Interface& interface) {
  const std::set<std::string> archives =
      platform::is_folder(path) ? archives_in(path) : std::set{path};
  if (archives.empty()) return read_set_folders(path, interface);
  std::vector<DataSet> sets;
  for (const std::string& archive : archives) {
    sets.push_back(reading(archive, [&] { return read_npz(archive, interface); }));
  }
  return sets;
}

}  // namespace onnx_fix::verify
