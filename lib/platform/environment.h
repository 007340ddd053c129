#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace onnx_fix::platform {

/// Empty if it is not set.
std::string environment_variable(const char* name);
void set_environment_variable(const char* name, const std::string& value);

/// The folders of PATH, or of a variable like it.
std::vector<std::string> folders_in_variable(const char* name);

bool is_terminal(std::FILE* stream);
/// Whether the stream is a terminal that understands escape codes.
bool is_capable_terminal(std::FILE* stream);

/// Opens each closed standard stream on a descriptor that fails when written to. Otherwise a file
/// or a pipe that is opened later would take its number, and receive what is printed.
/// On Windows, it also has the streams carry UTF-8 with plain line feeds.
void prepare_standard_streams();

/// From here on a write to a pipe that nobody reads fails, and does not end the process.
void survive_broken_pipes();

/// The cores that this process may run on.
int usable_cores();

/// The running program's file, with links resolved. Empty if the system does not say.
std::string executable_path();

}  // namespace onnx_fix::platform
