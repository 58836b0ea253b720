#include "client/cpp/core/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <utility>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/platform/platform.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto quiet_time = 2s;
constexpr auto redraw_interval = 250ms;
constexpr int bar_columns = 20;
constexpr std::size_t usual_columns = 80;

std::atomic<bool> line_taken = false;

std::size_t terminal_columns() {
  const std::size_t columns = platform::terminal_of(stderr).value_or(platform::TerminalSize()).columns;
  return columns > 0 ? columns : usual_columns;
}

/// Leaves the cursor at the line's start, so that the program's own output begins where it would have.
void replace_line(const std::string& text) { std::fputs(("\r\x1b[K" + text + "\r").c_str(), stderr); }

double fraction_done(std::uint64_t left, std::uint64_t total) {
  return total == 0 ? 0 : 1 - static_cast<double>(left) / static_cast<double>(total);
}

}  // namespace

std::string format_bytes(std::uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  std::string text = fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    if (value >= 1024) {
      value /= 1024;
      text = fmt::format("{:.1f} {}", value, unit);
    }
  }
  return text;
}

std::string format_duration(std::uint64_t seconds) {
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string format_bar(double fraction) {
  const std::size_t filled = std::lround(std::clamp(fraction, 0.0, 1.0) * bar_columns);
  return fmt::format("[{:-<{}}]", std::string(filled, '#'), bar_columns);
}

bool ProgressLine::wanted() {
  static const bool answer = environment_variable("TANDEM_PROGRESS") != "0" && platform::terminal_of(stderr);
  return answer;
}

void ProgressLine::draw(const std::string& text) {
  if (!wanted() || !platform::may_redraw()) {
    return;
  }
  has_line_ = has_line_ || !line_taken.exchange(true);
  if (has_line_) {
    // A line that wrapped could not be erased.
    replace_line(text.substr(0, terminal_columns() - 1));
  }
}

void ProgressLine::erase() {
  replace_line("");
  has_line_ = false;
  line_taken = false;
}

std::optional<WaitProgress::Time> WaitProgress::deadline() {
  if (!next_ && ProgressLine::wanted()) {
    start_ = Clock::now();
    next_ = start_ + quiet_time;
  }
  return next_;
}

void WaitProgress::show(const Unfinished& now) {
  const auto waited = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_);
  next_ = Clock::now() + redraw_interval;
  most_.commands = std::max(most_.commands, now.commands);
  most_.bytes = std::max(most_.bytes, now.bytes);

  const bool moving = now.bytes_left > 0 && (now.bytes_left < now.bytes || now.bytes_left < bytes_left_before_);
  bytes_left_before_ = now.bytes_left;
  const std::string state =
      moving ? fmt::format("{} {} of {} copied", format_bar(fraction_done(now.bytes_left, most_.bytes)),
                           format_bytes(most_.bytes - now.bytes_left), format_bytes(most_.bytes))
             : fmt::format("{} {} of {} commands left", format_bar(fraction_done(now.commands, most_.commands)),
                           now.commands, most_.commands);
  line_.draw(fmt::format("tandem: {}, {}", state, format_duration(waited.count())));
}

}  // namespace tandem::client
