#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "tests/support/process.h"

/// Faults at chosen system calls of a test's own child process.
namespace onnx_fix::testing {

void skip_if_emulated();

/// Runs `job` in a child, and calls `interfere` while the child is stopped before its system call
/// number `step`, counted from 0. Nothing if the job ended sooner. An exception gives exit 1.
std::optional<ProcessResult> interfere_at(int step, const std::function<void()>& job,
                                          const std::function<void(pid_t)>& interfere);

/// From now on, this process's calls of `call` fail with `error`. With `flags`, only those whose
/// third argument has them all.
void fail_system_call(long call, int error, std::uint32_t flags = 0);

}  // namespace onnx_fix::testing
