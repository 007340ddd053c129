#pragma once

#include <csignal>
#include <string>

namespace onnx_fix::platform {

/// Files and folders that are removed, newest first, on destruction or when a signal ends the
/// process. The process must have one thread. A forked child does not remove its parent's files.
class Temporaries {
 public:
  Temporaries() = default;
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries();

  /// A hidden name in `folder` that nothing else uses. The caller creates the file.
  std::string new_name(const std::string& folder);
  /// Creates a private folder under TMPDIR, which goes with all that is in it. Throws Error.
  std::string new_folder();
  /// Registers a path inside a temporary folder. Call it before the path is created.
  void add(const std::string& path);
};

/// Removes every temporary of this process. Safe in a signal handler.
void remove_temporaries();

/// Blocks the signals that end the process, so that several steps cannot be interrupted halfway.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t before_{};
};

}  // namespace onnx_fix::platform
