#pragma once

#include <string>

namespace onnx_fix::platform {

/// Names the folder for temporary files.
#ifdef _WIN32
inline constexpr const char* temporary_variable = "TMP";
#else
inline constexpr const char* temporary_variable = "TMPDIR";
#endif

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
  /// Creates a private folder in the system's, which goes with all that is in it. Throws Error.
  std::string new_folder();
  /// Registers a path inside a temporary folder. Call it before the path is created.
  void add(const std::string& path);
};

/// Holds back Ctrl-C and the other signals that end the process, so that several steps cannot be
/// interrupted halfway.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();
};

}  // namespace onnx_fix::platform
