#pragma once

#include <chrono>
#include <cstddef>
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
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  /// Does nothing if the other side has gone. The next receive() then returns nothing.
  void send(std::string_view message) const;
  /// Waits for a message. Returns nothing if the other side has finished or died.
  [[nodiscard]] std::optional<std::string> receive() const;

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

struct Program {
  /// The first word is the file's absolute path.
  std::vector<std::string> command;
  /// Added to this process's.
  std::vector<std::pair<std::string, std::string>> environment;
  /// Where it starts; empty for the working folder.
  std::string folder;
};

/// For a process that a ChildProcess started as a Program.
Channel channel_to_parent();

/// Another program, or a copy of this process that runs one function, so that a crash in it ends
/// nothing else. It does not outlive its parent. The parent must have no other threads.
class ChildProcess {
 public:
  /// Throws std::system_error if the system starts no more processes.
  explicit ChildProcess(const std::function<void(const Channel&)>& body);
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
  int id_ = 0;
  Channel channel_{-1};
};

/// The position of a child that has sent a message or ended; nothing if none has in time.
std::optional<std::size_t> wait_for_any(std::span<const ChildProcess* const> children,
                                        std::optional<std::chrono::milliseconds> limit = {});

/// From now on, a signal that ends this process first stops its children and waits for them, so
/// that they have cleaned up by the time it is gone.
void stop_children_on_signal();

/// Ends the Programs that this process has started, and theirs. Safe in a signal handler.
void kill_programs();

}  // namespace onnx_fix::platform
