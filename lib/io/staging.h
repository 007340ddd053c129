#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/io/external_data.h"
#include "lib/platform/file.h"
#include "lib/platform/temporary.h"

namespace onnx_fix::io {

/// Writes a model and its data files under temporary names in the destination's folder, and then
/// renames them. The model may replace a file; a data file never does.
class Staging {
 public:
  using Writer = std::function<void(platform::OutputFile&)>;

  /// Throws Error if no model can be written at `destination`.
  Staging(std::string destination, const FoundFile& input, bool create_folders);

  [[nodiscard]] bool replaces_input() const { return replaces_input_; }
  /// Whether the destination's folder already has these bytes at `location`. Throws Error if it has
  /// other bytes there, or if the model would overwrite them.
  [[nodiscard]] bool has_data(const std::string& location, const platform::InputFile& data) const;
  /// Whether what is at `location` in the destination's folder is reached by a link out of it.
  [[nodiscard]] bool links_out(const std::string& location) const;

  /// Add all the data files before the model.
  void add_data(const std::string& location, const Writer& write);
  void add_model(const Writer& write);
  void add_note(std::string note) { notes_.push_back(std::move(note)); }

  /// The path of the staged model, or of the destination if that is to stay as it is.
  [[nodiscard]] const std::string& model_path() const;
  /// `before_replacing_input` closes that file, since Windows replaces none that is open.
  std::vector<std::string> commit(const std::function<void()>& before_replacing_input);

 private:
  [[nodiscard]] std::string data_path(const std::string& location) const;
  void create_staging_folders(const std::string& location);

  std::string destination_;
  std::string folder_;
  platform::FileStatus input_;
  std::optional<platform::FileStatus> replaced_;
  bool replaces_input_;
  platform::Temporaries temporaries_;
  /// Used only for a model with data files, which must have their final names for the staged model
  /// to run.
  std::string staging_folder_;
  std::string staged_model_;
  std::set<std::string> staged_data_;
  std::set<std::string> subfolders_;
  std::vector<std::string> notes_;
};

}  // namespace onnx_fix::io
