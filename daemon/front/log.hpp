// The daemon's log, on standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/front/clock.hpp"

namespace tandem::daemon {

/// Call once, first. Also takes over gRPC's own messages.
void start_logging();

void log_info(std::string_view text);
void log_warning(std::string_view text);

/// Any bytes as one line of valid UTF-8 that cannot steer a terminal. For all text from clients and workers.
std::string printable(std::string_view bytes);

/// Likewise, but it keeps the ends of lines.
std::string printable_lines(std::string_view bytes);

/// Logs lines from a source that may flood: `burst` at once, and ten a second from then on. Not thread-safe.
class LimitedLog {
 public:
  LimitedLog(std::string source, double burst) : source_(std::move(source)), burst_(burst), allowance_(burst) {}
  LimitedLog(const LimitedLog&) = delete;
  ~LimitedLog() { report_dropped(); }

  void write(std::string_view bytes) { write_printable(printable(bytes)); }
  void write_printable(std::string_view line);

 private:
  void report_dropped();

  std::string source_;
  double burst_;
  double allowance_;
  Clock::time_point last_written_ = Clock::now();
  std::uint64_t dropped_ = 0;
};

/// Passes a worker's output to the log, line by line.
class WorkerLog {
 public:
  /// `pipe` must not block, and stays the caller's.
  WorkerLog(std::string source, int pipe);

  /// What to poll: the pipe, or -1 once it has closed.
  [[nodiscard]] int pipe() const { return pipe_; }
  /// Takes what has arrived, up to a pipe's capacity.
  void read();
  /// Takes the rest, once the worker has ended, and returns its last line.
  std::string finish();
  /// Likewise, but returns how the worker ended with that line behind it.
  std::string finish_after(const std::string& exit);

 private:
  void end_line();

  LimitedLog log_;
  int pipe_;
  std::string line_;
  std::string last_line_;
};

/// Waits until a worker's socket is readable, and meanwhile keeps its output from backing up. False if `patience` runs
/// out. Throws if `stop` becomes readable.
bool await_answer(int socket, Clock::duration patience, std::initializer_list<WorkerLog*> logs, int stop = -1);

}  // namespace tandem::daemon
