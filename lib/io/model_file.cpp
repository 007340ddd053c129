#include "lib/io/model_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "lib/io/external_data.h"
#include "lib/io/not_a_model.h"
#include "lib/io/skeleton.h"
#include "lib/io/staging.h"

namespace onnx_fix::io {
namespace {

using platform::InputFile;
using platform::OutputFile;

std::unique_ptr<Skeleton> load_skeleton(const InputFile& file, const LoadOptions& options) {
  Source source(file);
  try {
    auto skeleton = std::make_unique<Skeleton>(source, options.large_tensor_bytes);
    file.require_version(file.status());
    if (!skeleton->has_graph()) throw Error(explain_not_a_model(source, nullptr));
    return skeleton;
  } catch (const Malformed& fault) {
    file.require_version(file.status());
    throw Error(explain_not_a_model(source, &fault));
  }
}

void write_serialized(const Serialized& model, const InputFile& input, OutputFile& out) {
  const std::string_view bytes = model.bytes;
  std::size_t at = 0;
  for (const Splice& edit : model.edits) {
    out.write(bytes.substr(at, edit.removed.begin - at));
    out.write(edit.text);
    out.copy(input, edit.copied.begin, edit.copied.size());
    at = edit.removed.end;
  }
  out.write(bytes.substr(at));
}

void write_spilled(const Serialized& model, const InputFile& input, OutputFile& out) {
  Source source(input);
  for (const auto& [payload, offset] : model.spilled) {
    out.write(std::string(offset - out.size(), '\0'));
    if (payload->field == tensor_field::raw_data) {
      out.copy(input, payload->ranges.front().end - payload->raw_bytes, payload->raw_bytes);
      continue;
    }
    stream_payload(source, *payload, [&](std::string_view chunk) {
      out.write(chunk);
      return true;
    });
  }
}

}  // namespace

struct StagedOutput::State : Staging {
  using Staging::Staging;
  std::weak_ptr<InputFile> input;
};

StagedOutput::StagedOutput(std::unique_ptr<State> state) : state_(std::move(state)) {}
StagedOutput::StagedOutput(StagedOutput&&) noexcept = default;
StagedOutput::~StagedOutput() = default;

const std::string& StagedOutput::path() const { return state_->model_path(); }

std::vector<std::string> StagedOutput::commit() {
  return state_->commit([&] {
    if (const auto input = state_->input.lock()) input->close();
  });
}

struct ModelFile::State {
  std::shared_ptr<InputFile> open_file;
  const InputFile& file = *open_file;
  FoundFile found;
  std::unique_ptr<Skeleton> skeleton;
  ExternalData data;

  State(const std::string& path, const LoadOptions& options)
      : open_file(std::make_shared<InputFile>(path, "the file")),
        found{platform::real_path(path).value_or(path), file.status()},
        skeleton(load_skeleton(file, options)),
        data(path, options.follow_data_links) {
    skeleton->for_each_external([&](const ExternalTensor& tensor) { data.add(tensor); });
  }

  void write(Staging& staging, const std::string& path, bool changed,
             const SaveOptions& options) const {
    std::optional<Serialized> model;
    std::string spill_location;
    if (changed || file.size() > options.max_file_bytes) {
      model = skeleton->serialize();
      if (model->size > options.max_file_bytes) {
        spill_location = unused_location(platform::name_of(path));
        model.reset();
        model = skeleton->serialize(spill_location);
      }
      if (model->size > options.max_file_bytes) {
        throw Error(
            "the output would pass protobuf's limit of 2 GiB even with its weights in external "
            "data. Split it into smaller models");
      }
    }
    if (!model && staging.replaces_input() && has_all_data(staging)) return;

    stage_data(staging, !spill_location.empty());
    if (!spill_location.empty()) {
      staging.add_data(spill_location, [&](OutputFile& out) { write_spilled(*model, file, out); });
      staging.add_note(fmt::format(
          "the output would pass protobuf's limit of 2 GiB, so its weights are now external data, "
          "in {}. Keep the two files together",
          spill_location));
    }
    staging.add_model([&](OutputFile& out) {
      if (model) {
        write_serialized(*model, file, out);
      } else {
        out.copy(file, 0, file.size());
      }
    });
    file.require_version(file.status());
  }

  [[nodiscard]] std::string unused_location(const std::string& model_name) const {
    const auto is_used = [&](const std::string& location) {
      return std::ranges::any_of(data.files(), [&](const auto& used) {
        return platform::normal_path(used.first) == location;
      });
    };
    std::string location = model_name + ".data";
    for (int n = 2; is_used(location); ++n) location = fmt::format("{}.{}.data", model_name, n);
    return location;
  }

  [[nodiscard]] bool has_all_data(const Staging& staging) const {
    return std::ranges::all_of(data.files(), [&](const auto& used) {
      return staging.has_data(used.first, *data.open(used.first));
    });
  }

  void stage_data(Staging& staging, bool spills) const {
    std::vector<std::string> copied;
    std::vector<std::string> shared;
    for (const std::string& location : std::views::keys(data.files())) {
      (staging.has_data(location, *data.open(location)) ? shared : copied).push_back(location);
    }
    const auto linked = std::ranges::find_if(
        shared, [&](const std::string& location) { return staging.links_out(location); });
    if (linked != shared.end()) {
      staging.add_note(fmt::format(
          "the output shares {}, a link that leads outside its folder, which runtimes may refuse. "
          "Write to another folder to get a copy",
          data_label(*linked)));
    }
    // The staged model must load for verification. If it is staged apart from the shared files, or
    // one of them is a link that a runtime may refuse, it needs copies. They are dropped on commit.
    if (spills || !copied.empty() || linked != shared.end()) {
      copied.insert(copied.end(), shared.begin(), shared.end());
    }
    for (const std::string& location : copied) {
      staging.add_data(location, [&](OutputFile& out) {
        const auto source = data.open(location);
        out.copy(*source, 0, source->size());
        source->require_version(source->status());
      });
    }
  }
};

ModelFile::ModelFile(const std::string& path, const LoadOptions& options)
    : state_(std::make_unique<State>(path, options)) {}

ModelFile::~ModelFile() = default;

onnx::ModelProto& ModelFile::proto() { return state_->skeleton->proto(); }

bool ModelFile::stream(const onnx::TensorProto& tensor, const Sink& sink) const {
  const auto external = ExternalTensor::of(tensor);
  const Payload* payload = state_->skeleton->payload_at(external.location);
  if (payload == nullptr) return state_->data.stream(external, sink);
  Source source(state_->file);
  return stream_payload(source, *payload, sink);
}

std::map<std::string, std::string> ModelFile::data_files() const {
  std::map<std::string, std::string> paths;
  for (const auto& [location, found] : state_->data.files()) paths.emplace(location, found.path);
  return paths;
}

StagedOutput ModelFile::stage(const std::string& path, bool changed,
                              const SaveOptions& options) const {
  auto staging = std::make_unique<StagedOutput::State>(path, state_->found, options.create_folders);
  staging->input = state_->open_file;
  state_->write(*staging, path, changed, options);
  return StagedOutput(std::move(staging));
}

}  // namespace onnx_fix::io
