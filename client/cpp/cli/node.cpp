#include "client/cpp/cli/node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <thread>

#include "client/cpp/cli/administration.hpp"
#include "client/cpp/cli/json.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/progress.hpp"
#include "client/cpp/core/text.hpp"

namespace tandem::client::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Sample {
  explicit Sample(Administration& node) : status(node.status()), jobs(node.connection().list_jobs()) {}

  v1::NodeStatus status;
  v1::ListJobsResponse jobs;
  Clock::time_point time = Clock::now();
};

std::string headline(const v1::NodeStatus& status) {
  return fmt::format(
      "Jobs: {} open, {} waiting. {}\n", status.open_jobs(), status.waiting_jobs(),
      status.draining().empty() ? "New jobs are taken." : "New jobs are refused: " + printable(status.draining()));
}

/// `busy` has a cell for each device.
std::string device_table(const v1::NodeStatus& status, const Row& busy) {
  std::vector<Row> rows{{"DEVICE", "STATE", "BUSY", "MEMORY", "WAITING", "TEMPERATURE", "POWER", "NAME"}};
  std::string outages;
  for (const v1::DeviceStatus& device : status.devices()) {
    rows.push_back(
        {std::to_string(device.index()), device.out_of_service().empty() ? "up" : "out", busy.at(rows.size() - 1),
         format_bytes(device.memory_used_bytes()) + " of " + format_bytes(device.memory_bytes()),
         std::to_string(device.waiting_jobs()), device.has_celsius() ? fmt::format("{:.0f} C", device.celsius()) : "-",
         device.has_watts() ? fmt::format("{:.0f} W", device.watts()) : "-", device.name()});
    outages += device.out_of_service().empty() ? "" : printable(device.out_of_service()) + "\n";
  }
  return format_table(std::move(rows)) + outages;
}

void print_status(const v1::NodeStatus& status) {
  Row busy;
  for (const v1::DeviceStatus& device : status.devices()) {
    busy.push_back(format_duration(static_cast<std::uint64_t>(device.busy_seconds())));
  }
  fmt::print("{}\n{}", headline(status), device_table(status, busy));
}

std::string job_table(const Sample& before, const Sample& now, double seconds) {
  std::map<std::uint64_t, v1::JobInfo> earlier;
  for (const v1::JobInfo& job : before.jobs.jobs()) {
    earlier[job.job()] = job;
  }
  const auto copied = [](const v1::JobInfo& job) { return job.uploaded_bytes() + job.downloaded_bytes(); };
  std::multimap<double, Row, std::greater<>> by_use;
  for (const v1::JobInfo& job : now.jobs.jobs()) {
    const v1::JobInfo& then = earlier[job.job()];
    const double cpu = 100 * (job.cpu_seconds() - then.cpu_seconds()) / seconds;
    const double gpu = 100 * (job.gpu_seconds() - then.gpu_seconds()) / seconds;
    const double rate = static_cast<double>(copied(job) - std::min(copied(then), copied(job))) / seconds;
    by_use.emplace(cpu + gpu,
                   Row{std::to_string(job.job()), job.user(), job.state(), fmt::format("{:.0f}%", cpu),
                       fmt::format("{:.0f}%", gpu), format_bytes(job.memory_bytes()),
                       format_bytes(job.gpu_memory_bytes()), format_bytes(static_cast<std::uint64_t>(rate)) + "/s",
                       job.reason().empty() ? job.name() : job.name() + ": " + job.reason()});
  }
  std::vector<Row> rows{{"JOB", "USER", "STATE", "CPU", "GPU", "MEMORY", "GPU MEMORY", "COPYING", "NAME"}};
  for (auto& [use, row] : by_use) {
    rows.push_back(std::move(row));
  }
  return format_table(std::move(rows));
}

std::string top_frame(const Sample& before, const Sample& now) {
  const double seconds = std::chrono::duration<double>(now.time - before.time).count();
  Row busy;
  for (int index = 0; index < now.status.devices_size(); ++index) {
    // The daemon may have restarted with other devices.
    const double then = index < before.status.devices_size() ? before.status.devices(index).busy_seconds() : 0;
    const double part = std::clamp((now.status.devices(index).busy_seconds() - then) / seconds, 0.0, 1.0);
    busy.push_back(fmt::format("{} {:3.0f}%", format_bar(part), 100 * part));
  }
  return fmt::format("{}\n{}\n{}", headline(now.status), device_table(now.status, busy),
                     job_table(before, now, seconds));
}

void fill_screen(const std::string& frame, platform::TerminalSize size) {
  std::istringstream lines(frame);
  std::string screen = "\x1b[H";
  std::size_t row = 1;
  for (std::string line; (size.rows == 0 || row++ < size.rows) && std::getline(lines, line);) {
    screen += as_utf8(line.substr(0, size.columns > 0 ? size.columns - 1 : line.size())) + "\x1b[K\n";
  }
  fmt::print("{}\x1b[J", screen);
  std::fflush(stdout);
}

}  // namespace

void show_status(bool as_json, bool check) {
  Administration node;
  const v1::NodeStatus status = node.status();
  if (as_json) {
    print_json(node.connection().server(), {&status});
  } else {
    print_status(status);
  }
  const auto is_up = [](const v1::DeviceStatus& device) { return device.out_of_service().empty(); };
  if (check && (!status.draining().empty() || !std::ranges::all_of(status.devices(), is_up))) {
    throw std::runtime_error("the node is not in full service");
  }
}

void show_top(bool as_json, bool once) {
  Administration node;
  Sample before(node);
  if (as_json) {
    print_json(node.connection().server(), {&before.status, &before.jobs});
    return;
  }
  while (true) {
    std::this_thread::sleep_for(1s);
    Sample now(node);
    const auto terminal = platform::terminal_of(stdout);
    if (once || !terminal) {
      fmt::print("{}", top_frame(before, now));
      return;
    }
    fill_screen(top_frame(before, now), *terminal);
    before = std::move(now);
  }
}

void drain(const std::string& reason, bool wait) {
  Administration node;
  v1::DrainRequest request;
  request.set_drain(true);
  request.set_reason(as_utf8(reason));
  v1::NodeStatus status = node.drain(request);
  const double at_first = status.open_jobs();
  for (ProgressLine line; wait && status.open_jobs() > 0; status = node.status()) {
    if (status.draining().empty()) {
      throw std::runtime_error("somebody has ended the drain");
    }
    line.draw(fmt::format("{} {} jobs left", format_bar(1 - status.open_jobs() / at_first), status.open_jobs()));
    std::this_thread::sleep_for(500ms);
  }
  fmt::print("{}", headline(status));
}

void resume() { fmt::print("{}", headline(Administration().drain(v1::DrainRequest()))); }

void reload() {
  Administration().reload();
  fmt::print("Reloaded the config and the certificates.\n");
}

void set_device_service(std::uint32_t device, bool in_service) {
  v1::SetDeviceServiceRequest request;
  request.set_device(device);
  request.set_in_service(in_service);
  print_status(Administration().set_device_service(request));
}

}  // namespace tandem::client::cli
