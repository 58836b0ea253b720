#include "daemon/front/sharing/keeper_process.hpp"

#include <fmt/core.h>

#include "daemon/front/jobs/status_reader.hpp"
#include "daemon/front/waiting.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_reply_bytes = std::size_t{1} << 16;

}  // namespace

KeeperProcess::KeeperProcess(const JobContext& context, std::size_t device)
    : workers_(context.launcher.start_job(context.worker_options(daemons_own_key, Limits()))),
      executor_log_(fmt::format("keeper of device {}", device), workers_.executor.output()),
      compiler_log_(fmt::format("compiler for device {}", device), workers_.compiler.output()) {
  // The GPU stands idle while a scrub waits for a processor.
  workers_.user_cgroup->set_weight(10000);
  ExecutorSetup setup;
  *setup.mutable_options() = context.config->devices;
  *setup.mutable_keeper()->mutable_devices() = context.probe.devices();
  setup.mutable_keeper()->set_device(device);
  const support::Descriptor compiler = std::move(workers_.compiler_socket);
  support::send_message(workers_.control.get(), setup, std::array{compiler.get()});
}

bool KeeperProcess::has_ended() const {
  std::array lifelines{pollfd{workers_.executor.lifeline(), POLLIN, 0},
                       pollfd{workers_.compiler.lifeline(), POLLIN, 0}};
  return poll(lifelines.data(), lifelines.size(), 0) > 0;
}

KeeperReply KeeperProcess::ask(const KeeperRequest& request, std::chrono::seconds patience, int stop) {
  support::send_message(workers_.control.get(), request);
  const Clock::time_point deadline = Clock::now() + patience;
  for (bool answering = false; !answering;) {
    if (Clock::now() >= deadline) {
      throw std::runtime_error(fmt::format("it gave no answer in {} s", patience.count()));
    }
    Waiting waiting;
    waiting.on_readable(stop, [] { throw std::runtime_error("the daemon is shutting down"); });
    waiting.on_readable(executor_log_.pipe(), [&] { executor_log_.read(); });
    waiting.on_readable(compiler_log_.pipe(), [&] { compiler_log_.read(); });
    waiting.on_readable(workers_.control.get(), [&] { answering = true; });
    waiting.wait(deadline);
  }

  KeeperReply reply;
  if (!support::receive_message(workers_.control.get(), reply, max_reply_bytes)) {
    const std::string exit = workers_.executor.explain_exit();
    const std::string last_line = executor_log_.finish();
    throw std::runtime_error(fmt::format("its process {}{}{}", exit, last_line.empty() ? "" : ": ", last_line));
  }
  if (!reply.failure().empty()) {
    throw std::runtime_error(printable(reply.failure()));
  }
  return reply;
}

}  // namespace tandem::daemon
