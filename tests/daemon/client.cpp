#include "tests/daemon/client.hpp"

#include <numeric>

#include "support/files.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {

client::Server server_at(const std::string& address) { return {.socket = address.substr(address.find(':') + 1)}; }

Client::Client(const client::Server& server, std::uint32_t device)
    : job_(server, "test"), queue_(job_.make_queue({.device = device, .in_order = true})) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content(kernels);
  program_ = job_.build(source);
}

client::EventPtr Client::start(const std::string& name, std::vector<std::uint64_t>& data) {
  const std::size_t bytes = data.size() * sizeof data[0];
  memory_ = job_.allocate(bytes, v1::MEMORY_KIND_DEVICE);
  job_.copy({.queue = queue_.get()}, {.destination = memory_, .source = data.data(), .row_bytes = bytes});
  return continue_with(name, data);
}

client::EventPtr Client::continue_with(const std::string& name, std::vector<std::uint64_t>& data) {
  const client::Placement placement{.queue = queue_.get()};
  const auto kernel = job_.kernel(program_, name);
  job_.launch(
      placement,
      {.kernel = kernel.get(), .arguments = std::as_bytes(std::span(&memory_, 1)), .global_size = {data.size(), 1, 1}});
  return job_.copy(placement,
                   {.destination = data.data(), .source = memory_, .row_bytes = data.size() * sizeof data[0]});
}

client::EventPtr Client::start_endless(const Daemon& daemon) {
  const std::uint64_t before = job_info(daemon, job_.id()).kernels_launched();
  client::EventPtr event = start("endless", zero_);
  EXPECT_TRUE(eventually([&] { return event->ended() || job_info(daemon, job_.id()).kernels_launched() > before; }));
  return event;
}

std::string Client::finish(const client::EventPtr& event) {
  job_.wait(*event);
  return event->failure() ? event->failure()->what() : "";
}

void Client::expect_right_answers(std::size_t count) {
  std::vector<std::uint64_t> data(count);
  std::iota(data.begin(), data.end(), 0);
  ASSERT_EQ(finish(start("square", data)), "");
  for (std::uint64_t index = 0; index < count; ++index) {
    ASSERT_EQ(data[index], index * index);
  }
}

Outcome tandem(const Daemon& daemon, std::vector<std::string> arguments, const Environment& environment) {
  arguments.insert(arguments.begin(), built("bin/tandem"));
  return run(arguments, environment.empty() ? daemon.local_environment() : environment);
}

Outcome reload(const Daemon& daemon, const std::string& config) {
  support::replace_file(daemon.folder() / "tandemd.toml", config, 0600, false);
  return tandem(daemon, {"node", "reload"});
}

v1::JobInfo job_info(const Daemon& daemon, std::uint64_t job) {
  const std::vector<v1::JobInfo> jobs = Caller(daemon).jobs();
  const auto found = std::ranges::find(jobs, job, &v1::JobInfo::job);
  return found != jobs.end() ? *found : v1::JobInfo();
}

double endings(const Daemon& daemon, const std::string& cause) {
  return metric(daemon, "tandem_jobs_ended_total{cause=\"" + cause + "\"}");
}

}  // namespace tandem::test
