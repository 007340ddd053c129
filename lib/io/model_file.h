#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/io/limits.h"
#include "lib/tensor/tensor_store.h"

namespace onnx {
class ModelProto;
}

namespace onnx_fix::io {

struct LoadOptions {
  /// --follow-data-links: a data file may be a link that leads anywhere.
  bool follow_data_links = false;
  /// A tensor whose elements take this many bytes stays in the file.
  std::uint64_t large_tensor_bytes = 4096;
};

struct SaveOptions {
  /// Whether to create the destination's folder if it is missing.
  bool create_folders = false;
  /// Past this size the weights move to external data.
  std::uint64_t max_file_bytes = limits::message_bytes;
};

/// A complete output under temporary names. Unless it is committed, it is removed on destruction
/// or when a signal ends the process.
class StagedOutput {
 public:
  StagedOutput(StagedOutput&&) noexcept;
  ~StagedOutput();

  /// The path of the staged model, which a runtime can load with the data files beside it.
  [[nodiscard]] const std::string& path() const;
  /// Renames it into place, the model last. Returns notes for the user. Once it has replaced the
  /// input, no weights can be read from that.
  std::vector<std::string> commit();

 private:
  friend class ModelFile;
  struct State;
  explicit StagedOutput(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

/// A model whose weights stay on disk. In proto(), a large inline tensor is a placeholder: it looks
/// external, with a location that starts with '#', and may be copied, moved or deleted.
/// Every member throws Error for what the user can put right.
class ModelFile final : public TensorStore {
 public:
  explicit ModelFile(const std::string& path, const LoadOptions& options = {});
  ~ModelFile() override;

  [[nodiscard]] onnx::ModelProto& proto();
  [[nodiscard]] bool stream(const onnx::TensorProto& tensor, const Sink& sink) const override;
  /// The real path of each data file, by its location.
  [[nodiscard]] std::map<std::string, std::string> data_files() const;

  /// Writes the model under temporary names: proto() if `changed`, and otherwise the input's own
  /// bytes. It adds the data files that the destination's folder lacks. `path` may be the input.
  [[nodiscard]] StagedOutput stage(const std::string& path, bool changed,
                                   const SaveOptions& options = {}) const;
  /// Stages the model and commits it at once. Returns notes for the user.
  std::vector<std::string> save(const std::string& path, bool changed,
                                const SaveOptions& options = {}) const {
    return stage(path, changed, options).commit();
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx_fix::io
