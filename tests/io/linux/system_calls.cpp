#include "tests/io/linux/system_calls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <cstddef>
#include <fstream>
#include <stdexcept>

namespace onnx_fix::testing {
namespace {

/// Whether the call at which the child is stopped only manages memory. ASan makes many of those.
bool is_at_memory_call(pid_t child) {
  long call = -1;
  std::ifstream("/proc/" + std::to_string(child) + "/syscall") >> call;
  return call == SYS_mmap || call == SYS_munmap || call == SYS_madvise || call == SYS_brk;
}

}  // namespace

void skip_if_emulated() {
  if (is_emulated()) SKIP("qemu lets no test trace or filter system calls");
}

std::optional<ProcessResult> interfere_at(int step, const std::function<void()>& job,
                                          const std::function<void(pid_t)>& interfere) {
  skip_if_emulated();
  Process child([&] {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) return 1;
    static_cast<void>(std::raise(SIGSTOP));
    job();
    return 0;
  });
  const auto next_stop = [&] {
    int status = 0;
    if (waitpid(child.id(), &status, 0) < 0 || !WIFSTOPPED(status)) {
      throw std::runtime_error("this system does not let a test trace its own child");
    }
    return status;
  };
  next_stop();
  ptrace(PTRACE_SETOPTIONS, child.id(), nullptr, long{PTRACE_O_TRACEEXIT});
  bool ended = false;
  // A call stops the child twice: on the way in, and on the way out.
  for (int stop = 0; stop <= 2 * step && !ended;) {
    ptrace(PTRACE_SYSCALL, child.id(), nullptr, nullptr);
    ended = next_stop() >> 16 == PTRACE_EVENT_EXIT;
    if (!is_at_memory_call(child.id())) ++stop;
  }
  ptrace(PTRACE_SETOPTIONS, child.id(), nullptr, nullptr);
  if (!ended) interfere(child.id());
  ptrace(PTRACE_DETACH, child.id(), nullptr, nullptr);
  const ProcessResult result = child.wait();
  return ended ? std::nullopt : std::optional(result);
}

void fail_system_call(long call, int error, std::uint32_t flags) {
  std::array<sock_filter, 7> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(call), 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    throw std::runtime_error("this system does not let a test filter its own system calls");
  }
}

}  // namespace onnx_fix::testing
