#include "daemon/front/sharing/keeper_process.hpp"

#include <fmt/core.h>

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

KeeperReply KeeperProcess::ask(const KeeperRequest& request, std::chrono::seconds patience, int stop) {
  support::send_message(workers_.control.get(), request);
  if (!await_answer(workers_.control.get(), patience, {&executor_log_, &compiler_log_}, stop)) {
    throw std::runtime_error(fmt::format("it gave no answer in {} s", patience.count()));
  }
  KeeperReply reply;
  if (!support::receive_message(workers_.control.get(), reply, max_reply_bytes)) {
    throw std::runtime_error("its process " + executor_log_.finish_after(workers_.executor.explain_exit()));
  }
  if (!reply.failure().empty()) {
    throw std::runtime_error(printable(reply.failure()));
  }
  return reply;
}

}  // namespace tandem::daemon
