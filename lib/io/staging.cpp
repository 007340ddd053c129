#include "lib/io/staging.h"

#include <fmt/format.h>

#include <utility>

#include "lib/platform/error.h"

namespace onnx_fix::io {
namespace {

using platform::FileStatus;

/// As with cp, a private input makes a private output.
unsigned output_permissions(const FileStatus& input) { return (input.permissions & 0666U) | 0600U; }

/// /dev/stdout may lead to a regular file, but a rename would replace the link itself.
bool is_system_folder(const std::string& folder) {
  const std::string real = platform::real_path(folder).value_or("");
  return real == "/dev" || platform::is_within(real, "/proc");
}

void require_same_data(const std::string& taken, const platform::InputFile& data) {
  const auto status = platform::file_status(taken);
  if (status && status->same_file(data.status())) return;
  if (status && status->kind == FileStatus::Kind::regular &&
      data.same_bytes(platform::InputFile(taken, taken))) {
    return;
  }
  throw Error(fmt::format(
      "the output needs its weights in {}, but a different file has that name, and another model "
      "may use it. Remove it, or write to another folder",
      taken));
}

}  // namespace

Staging::Staging(std::string destination, const FoundFile& input, bool create_folders)
    : destination_(std::move(destination)),
      folder_(platform::folder_of(destination_)),
      input_(input.status),
      replaced_(platform::file_status(destination_)),
      // Names are compared too, since a new export may have taken the input's place.
      replaces_input_(replaced_ && (replaced_->same_file(input_) ||
                                    platform::real_path(destination_) == input.path)) {
  if (platform::name_of(destination_).empty() ||
      (replaced_ && replaced_->kind == FileStatus::Kind::folder)) {
    throw Error(fmt::format("cannot write {}: it is a folder. Name a file, or use --output-dir",
                            destination_));
  }
  if (replaced_ && (replaced_->kind != FileStatus::Kind::regular || is_system_folder(folder_))) {
    throw Error(fmt::format(
        "cannot write {}: it is a pipe or a device. Name a file, or use `onnx-fix check` to write "
        "nothing",
        destination_));
  }
  if (platform::file_status(folder_)) return;
  if (!create_folders) {
    throw Error(fmt::format("cannot write {}: the folder {} does not exist. Create it first",
                            destination_, folder_));
  }
  platform::create_folders(folder_);
}

std::string Staging::data_path(const std::string& location) const {
  return platform::join_path(folder_, platform::normal_path(location));
}

bool Staging::has_data(const std::string& location, const platform::InputFile& data) const {
  if ((replaced_ && replaced_->same_file(data.status())) ||
      platform::comparable_path(platform::normal_path(location)) ==
          platform::comparable_path(platform::name_of(destination_))) {
    throw Error(fmt::format(
        "cannot write {}: that is the model's data file \"{}\", which holds its weights. Choose "
        "another name",
        destination_, location));
  }
  const std::string path = data_path(location);
  if (!platform::file_status(path) && !platform::is_link(path)) return false;
  require_same_data(path, data);
  return true;
}

bool Staging::links_out(const std::string& location) const {
  const auto path = platform::real_path(data_path(location));
  const auto folder = platform::real_path(folder_);
  return path && folder && !platform::is_within(*path, *folder);
}

// A runtime follows the location as it is spelt, so "a/../b" needs the folder "a" too.
void Staging::create_staging_folders(const std::string& location) {
  if (staging_folder_.empty()) {
    staging_folder_ = temporaries_.new_name(folder_);
    platform::create_folder(staging_folder_, destination_);
  }
  for (auto slash = location.find_first_of(platform::separators); slash != std::string::npos;
       slash = location.find_first_of(platform::separators, slash + 1)) {
    const std::string subfolder = platform::normal_path(location.substr(0, slash));
    const std::string path = platform::join_path(staging_folder_, subfolder);
    if (platform::file_status(path)) continue;
    temporaries_.add(path);
    platform::create_folder(path, data_path(subfolder));
    subfolders_.insert(subfolder);
  }
}

void Staging::add_data(const std::string& location, const Writer& write) {
  create_staging_folders(location);
  const auto [normal, is_new] = staged_data_.insert(platform::normal_path(location));
  if (!is_new) return;
  const std::string path = platform::join_path(staging_folder_, *normal);
  temporaries_.add(path);
  platform::OutputFile file(path, data_path(location), output_permissions(input_));
  // Weights that move out of the model stay as private as they were.
  if (replaced_ && replaces_input()) file.inherit(destination_, *replaced_);
  write(file);
  file.finish(replaces_input());
}

void Staging::add_model(const Writer& write) {
  staged_model_ = temporaries_.new_name(staging_folder_.empty() ? folder_ : staging_folder_);
  platform::OutputFile file(staged_model_, destination_, output_permissions(input_));
  if (replaced_) file.inherit(destination_, *replaced_);
  write(file);
  file.finish(replaces_input());
  if (platform::is_link(destination_)) {
    add_note(fmt::format("{} was a link and is now a file; the file that it led to is unchanged",
                         destination_));
  }
}

const std::string& Staging::model_path() const {
  return staged_model_.empty() ? destination_ : staged_model_;
}

std::vector<std::string> Staging::commit(const std::function<void()>& before_replacing_input) {
  if (const auto now = platform::file_status(destination_);
      replaces_input() && !(now && now->same_version(input_))) {
    throw Error("the file changed while it was being repaired, so it was not replaced. Run again");
  }
  const platform::Uninterrupted hold;
  for (const std::string& subfolder : subfolders_) platform::create_folders(data_path(subfolder));
  for (const std::string& location : staged_data_) {
    // Another worker, whose model shares the file, may have got there first.
    const std::string staged = platform::join_path(staging_folder_, location);
    if (!platform::rename_unless_taken(staged, data_path(location))) {
      require_same_data(data_path(location), platform::InputFile(staged, staged));
    }
  }
  if (!staged_model_.empty()) {
    if (replaces_input() && !staged_data_.empty()) platform::sync_folder(folder_);
    if (replaces_input()) before_replacing_input();
    platform::rename_over(std::exchange(staged_model_, {}), destination_);
    if (replaces_input()) platform::sync_folder(folder_);
  }
  return std::move(notes_);
}

}  // namespace onnx_fix::io
