#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "lib/io/skeleton.h"
#include "lib/platform/file.h"

namespace onnx_fix::io {

/// A file as it was when the model was loaded.
struct FoundFile {
  std::string path;  // absolute, with links resolved
  platform::FileStatus status;
};

/// The data files of one model. None is kept open, since there may be one for each tensor.
class ExternalData {
 public:
  using Files = std::map<std::string, FoundFile, std::less<>>;

  ExternalData(const std::string& model_path, bool follow_links);

  /// Finds the tensor's file. Throws Error unless it is allowed and holds the tensor.
  void add(const ExternalTensor& tensor);
  /// By location, as the model spells it.
  [[nodiscard]] const Files& files() const { return files_; }
  /// Throws Error if the file is no longer the one that was found.
  [[nodiscard]] std::unique_ptr<platform::InputFile> open(std::string_view location) const;
  [[nodiscard]] bool stream(const ExternalTensor& tensor, const TensorStore::Sink& sink) const;

 private:
  [[nodiscard]] FoundFile find(const ExternalTensor& tensor) const;

  std::string model_path_;
  bool follow_links_;
  Files files_;
};

/// How messages name a data file.
std::string data_label(std::string_view location);

}  // namespace onnx_fix::io
