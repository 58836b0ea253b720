// Progress on standard error, if that is a terminal with this process in the foreground and TANDEM_PROGRESS is not 0.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tandem::client {

/// "1.5 MiB".
std::string format_bytes(std::uint64_t bytes);
/// "1:02:03".
std::string format_duration(std::uint64_t seconds);
/// "[#####---------------]", for a fraction from 0 to 1.
std::string format_bar(double fraction);

/// The terminal's last line, erased with this object. While one object has the line, others draw nothing.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (has_line_) {
      erase();
    }
  }

  /// Whether this process draws at all.
  static bool wanted();
  void draw(const std::string& text);

 private:
  void erase();

  bool has_line_ = false;
};

/// One wait for a job's commands. It shows once it has lasted two seconds, and a short one costs next to nothing.
class WaitProgress {
 public:
  using Time = std::chrono::steady_clock::time_point;

  struct Unfinished {
    std::uint64_t commands = 0;
    /// Of the unfinished copies to and from the client: their size, and how much has not been moved.
    std::uint64_t bytes = 0;
    std::uint64_t bytes_left = 0;
  };

  /// When to call `show` next; nothing if there is no terminal.
  std::optional<Time> deadline();
  [[nodiscard]] bool due() const { return next_ && std::chrono::steady_clock::now() >= *next_; }
  void show(const Unfinished& now);

 private:
  ProgressLine line_;
  Time start_;
  std::optional<Time> next_;
  Unfinished most_;
  std::uint64_t bytes_left_before_ = 0;
};

}  // namespace tandem::client
