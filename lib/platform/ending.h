#pragma once

#include <cstdint>
#include <string>

// What the files of lib/platform share, to leave nothing behind when a signal ends the process.

namespace onnx_fix::platform {

/// From now on, Ctrl-C and its kin end the Programs and remove the temporaries first.
void clean_up_on_signal();

std::intptr_t process_id();
bool create_private_folder(const std::string& path);

// These are safe in a signal handler.

/// A file or a folder. Follows no link.
void remove_path(const std::string& path, bool with_content);
void remove_temporaries();
/// Ends the Programs that this process has started, and theirs.
void kill_programs();

}  // namespace onnx_fix::platform
