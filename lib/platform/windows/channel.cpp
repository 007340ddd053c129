#include <algorithm>
#include <system_error>

#include "lib/platform/child_process.h"
#include "lib/platform/windows/system.h"

// The parent's end of a pipe is asynchronous, so that it can watch many. The child's is not, so
// that any language can use it as a file. The same calls serve both.

namespace onnx_fix::platform {
namespace {

class Transfer {
 public:
  Transfer() { state_.hEvent = ::CreateEventW(nullptr, TRUE, FALSE, nullptr); }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { ::CloseHandle(state_.hEvent); }

  /// `call` is ReadFile or WriteFile. False if the transfer is already over.
  template <class Call, class Byte>
  bool start(Call call, const Channel& channel, Byte* bytes, std::size_t size) {
    constexpr std::size_t most = 1U << 24U;
    pipe_ = as_handle(channel.handle());
    is_pending_ = !call(pipe_, bytes, static_cast<DWORD>(std::min(size, most)), &count_, &state_) &&
                  ::GetLastError() == ERROR_IO_PENDING;
    return is_pending_;
  }

  std::size_t finish() {
    if (is_pending_ && !::GetOverlappedResult(pipe_, &state_, &count_, TRUE)) return 0;
    return count_;
  }

  void cancel() {
    if (is_pending_) ::CancelIoEx(pipe_, &state_);
    finish();
  }

  [[nodiscard]] HANDLE event() const { return state_.hEvent; }

 private:
  HANDLE pipe_ = nullptr;
  OVERLAPPED state_{};
  DWORD count_ = 0;
  bool is_pending_ = false;
};

}  // namespace

std::size_t Channel::write_some(std::string_view bytes) const {
  Transfer transfer;
  transfer.start(::WriteFile, *this, bytes.data(), bytes.size());
  return transfer.finish();
}

std::size_t Channel::read_some(std::span<char> into) const {
  Transfer transfer;
  transfer.start(::ReadFile, *this, into.data(), into.size());
  return transfer.finish();
}

std::optional<std::size_t> wait_for_any(std::span<const ChildProcess* const> children,
                                        std::optional<std::chrono::milliseconds> limit) {
  // A read of no bytes ends when there is something to read, and takes nothing. Children beyond the
  // system's limit wait until they have moved up.
  std::vector<Transfer> reads(std::min<std::size_t>(children.size(), MAXIMUM_WAIT_OBJECTS));
  std::vector<HANDLE> events;
  char nothing = 0;
  for (Transfer& read : reads) {
    if (!read.start(::ReadFile, children[events.size()]->channel(), &nothing, 0))
      ::SetEvent(read.event());
    events.push_back(read.event());
  }
  const DWORD wait =
      limit ? static_cast<DWORD>(std::clamp<std::int64_t>(limit->count(), 0, INFINITE - 1))
            : INFINITE;
  const DWORD ready =
      ::WaitForMultipleObjects(static_cast<DWORD>(events.size()), events.data(), FALSE, wait);
  const auto cause = static_cast<int>(::GetLastError());
  for (Transfer& read : reads) read.cancel();
  if (ready == WAIT_FAILED) throw std::system_error(cause, std::system_category(), "wait");
  if (ready == WAIT_TIMEOUT) return std::nullopt;
  return ready - WAIT_OBJECT_0;
}

}  // namespace onnx_fix::platform
