// Clients of a daemon under test: jobs that run kernels, and the command line.
#pragma once

#include <string>
#include <vector>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/server.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::test {

inline constexpr const char* kernels = R"(
  kernel void square(global ulong* data) { data[get_global_id(0)] *= data[get_global_id(0)]; }
  kernel void stray(global ulong* data) { data[data[0]] = 1; }
  kernel void endless(volatile global ulong* data) { while (data[0] == 0) {} }
)";

/// From "unix:PATH".
client::Server server_at(const std::string& address);

/// A job that runs the kernels above.
class Client {
 public:
  explicit Client(const client::Server& server, std::uint32_t device = 0);
  explicit Client(const v1::Profile& profile, std::uint32_t device = 0) : Client({.profile = profile}, device) {}

  client::Job& job() { return job_; }

  /// Submits an upload of `data` to a new allocation, the kernel and a download.
  client::EventPtr start(const std::string& name, std::vector<std::uint64_t>& data);
  /// Runs the kernel again on what the last one left on the device.
  client::EventPtr continue_with(const std::string& name, std::vector<std::uint64_t>& data);
  /// Returns once the kernel that never ends is running.
  client::EventPtr start_endless(const Daemon& daemon);
  /// Why it failed; empty if it did not.
  std::string finish(const client::EventPtr& event);
  std::string run(const std::string& name, std::vector<std::uint64_t> data) { return finish(start(name, data)); }
  std::string first_failure() { return job_.take_failures(*queue_).at(0)->failure()->what(); }

  void expect_right_answers(std::size_t count = 1000);

 private:
  std::vector<std::uint64_t> zero_ = {0};
  client::Job job_;
  std::shared_ptr<client::Queue> queue_;
  std::shared_ptr<client::Program> program_;
  void* memory_ = nullptr;
};

/// Runs `tandem`, by default as an administrator.
Outcome tandem(const Daemon& daemon, std::vector<std::string> arguments, const Environment& environment = {});
/// Replaces the daemon's config file, and runs `tandem node reload`.
Outcome reload(const Daemon& daemon, const std::string& config);
/// As an administrator sees it; empty if it is not open or waiting.
v1::JobInfo job_info(const Daemon& daemon, std::uint64_t job);
double endings(const Daemon& daemon, const std::string& cause);

}  // namespace tandem::test
