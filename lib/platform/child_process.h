#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnx_fix::platform {

/// Carries whole messages between a process and its child.
class Channel {
 public:
  /// A socket, or a pipe of Windows.
  explicit Channel(std::intptr_t handle) : handle_(handle) {}

  /// Does nothing if the other side has gone. The next receive() then returns nothing.
  void send(std::string_view message) const;
  /// Waits for a message. Returns nothing if the other side has finished or died.
  [[nodiscard]] std::optional<std::string> receive() const;

  [[nodiscard]] std::intptr_t handle() const { return handle_; }

 private:
  /// These give the number of bytes that they moved, which is 0 once the other side has gone.
  [[nodiscard]] std::size_t write_some(std::string_view bytes) const;
  [[nodiscard]] std::size_t read_some(std::span<char> into) const;
  [[nodiscard]] bool read_all(std::span<char> into) const;

  std::intptr_t handle_;
};

struct Program {
  /// The first word is the file's absolute path.
  std::vector<std::string> command;
  /// Added to this process's.
  std::vector<std::pair<std::string, std::string>> environment;
  /// Where it starts; empty for the working folder.
  std::string folder;
};

/// Holds the number of a Program's end of its channel.
inline constexpr const char* channel_variable = "ONNX_FIX_CHANNEL";
/// For a process that a ChildProcess started as a Program.
Channel channel_to_parent();

using ChildBody = std::function<void(const Channel&)>;

/// Windows cannot fork, so there a copy of this process starts again from main, with the same
/// arguments. What it prints is discarded until it comes here, where it runs the body and ends. In
/// any other process this does nothing.
void continue_if_copy(const ChildBody& body);

/// Another program, or a copy of this process that runs one function, so that a crash in it ends
/// nothing else. It does not outlive its parent. The parent must have no other threads.
class ChildProcess {
 public:
  /// Throws std::system_error if the system starts no more processes. The way from main to here
  /// must pass continue_if_copy, with the same body.
  explicit ChildProcess(const ChildBody& body);
  /// The program reads nothing, what it prints is discarded, and what it starts ends with it.
  explicit ChildProcess(const Program& program);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Asks a child that still runs to stop, and waits for it.
  ~ChildProcess();

  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// Closes the channel, waits, and says how the child ended: "segmentation fault", "exit status
  /// 1".
  std::string finish();
  /// Ends the child at once, without letting it clean up.
  void kill();

 private:
  /// The process's number, or its handle on Windows. 0 once it has ended.
  std::intptr_t id_ = 0;
  Channel channel_{-1};
};

/// The position of a child that has sent a message or ended; nothing if none has in time.
std::optional<std::size_t> wait_for_any(std::span<const ChildProcess* const> children,
                                        std::optional<std::chrono::milliseconds> limit = {});

/// From now on, a signal that ends this process first stops its children and waits for them, so
/// that they have cleaned up by the time it is gone.
void stop_children_on_signal();

}  // namespace onnx_fix::platform
