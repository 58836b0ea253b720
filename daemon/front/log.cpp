#include "daemon/front/log.hpp"

#include <grpc/support/log.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <mutex>

#include "daemon/front/waiting.hpp"

namespace tandem::daemon {
namespace {

constexpr double lines_per_second = 10;
constexpr std::size_t max_line_bytes = 1000;

// Anyone who can reach a port can make gRPC complain.
void log_for_grpc(gpr_log_func_args* entry) {
  // Never destroyed, since gRPC's threads may outlive main.
  static auto& mutex = *new std::mutex;
  static auto& log = *new LimitedLog("gRPC", 100);
  const std::scoped_lock lock(mutex);
  log.write(entry->message);
}

double worker_burst() {
  return std::getenv("TANDEM_DUMP_IR") != nullptr ? std::numeric_limits<double>::infinity() : 200;
}

spdlog::logger& logger() {
  static auto& instance = *new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return instance;
}

}  // namespace

void start_logging() {
  logger().set_pattern("%Y-%m-%d %H:%M:%S.%e [%l] %v");
  gpr_set_log_function(log_for_grpc);
}

void log_info(std::string_view text) { logger().log(spdlog::level::info, text); }
void log_warning(std::string_view text) { logger().log(spdlog::level::warn, text); }

std::string printable(std::string_view bytes) {
  const std::string quoted = fmt::format("{:?}", bytes);
  return quoted.substr(1, quoted.size() - 2);
}

std::string printable_lines(std::string_view bytes) {
  std::string lines;
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    lines += printable(bytes.substr(0, end)) + '\n';
  }
  return lines + printable(bytes);
}

void LimitedLog::write_printable(std::string_view line) {
  const auto now = Clock::now();
  const std::chrono::duration<double> pause = now - std::exchange(last_written_, now);
  allowance_ = std::min(burst_, allowance_ + pause.count() * lines_per_second);
  if (allowance_ < 1) {
    ++dropped_;
    return;
  }
  allowance_ -= 1;
  report_dropped();
  log_info(fmt::format("{}: {}", source_, line));
}

void LimitedLog::report_dropped() {
  if (dropped_ > 0) {
    log_warning(fmt::format("{}: {} lines were left out", source_, std::exchange(dropped_, 0)));
  }
}

WorkerLog::WorkerLog(std::string source, int pipe) : log_(std::move(source), worker_burst()), pipe_(pipe) {}

void WorkerLog::read() {
  std::array<char, 65536> piece;
  const ssize_t bytes = ::read(pipe_, piece.data(), piece.size());
  if (bytes == 0) {
    pipe_ = -1;
  }
  for (const char byte : std::string_view(piece.data(), std::max<ssize_t>(bytes, 0))) {
    if (byte == '\n') {
      end_line();
    } else if (line_.size() < max_line_bytes) {
      line_ += byte;
    }
  }
}

std::string WorkerLog::finish() {
  read();
  end_line();
  return printable(last_line_);
}

std::string WorkerLog::finish_after(const std::string& exit) {
  const std::string last_line = finish();
  return last_line.empty() ? exit : exit + ": " + last_line;
}

void WorkerLog::end_line() {
  if (!line_.empty()) {
    log_.write(line_);
    last_line_.swap(line_);
    line_.clear();
  }
}

bool await_answer(int socket, Clock::duration patience, std::initializer_list<WorkerLog*> logs, int stop) {
  bool answering = false;
  for (const Clock::time_point deadline = Clock::now() + patience; !answering && Clock::now() < deadline;) {
    Waiting waiting;
    waiting.on_readable(stop, [] { throw std::runtime_error("the daemon is shutting down"); });
    for (WorkerLog* log : logs) {
      waiting.on_readable(log->pipe(), [log] { log->read(); });
    }
    waiting.on_readable(socket, [&] { answering = true; });
    waiting.wait(deadline);
  }
  return answering;
}

}  // namespace tandem::daemon
