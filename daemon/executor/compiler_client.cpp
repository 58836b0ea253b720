#include "daemon/executor/compiler_client.hpp"

#include <algorithm>
#include <climits>

#include "support/clock.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

kernels::CompileResponse obituary() {
  kernels::CompileResponse response;
  response.set_failure("the job's compiler has ended");
  return response;
}

}  // namespace

CompilerClient::CompilerClient(support::Descriptor socket, StatusPage& status)
    : socket_(std::move(socket)), status_(status), receiver_([this] { receive(); }) {}

void CompilerClient::request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) {
  request.set_checked(checked_);
  sender_.post(
      [this, request = std::move(request), done = std::move(done)]() mutable { send(request, std::move(done)); });
}

void CompilerClient::watch(Watcher watcher) {
  const std::scoped_lock lock(mutex_);
  watcher_ = std::move(watcher);
}

void CompilerClient::send(kernels::CompileRequest& request, std::function<void(kernels::CompileResponse)> done) {
  std::unique_lock lock(mutex_);
  if (gone_) {
    lock.unlock();
    done(obituary());
    return;
  }
  request.set_id(++requests_);
  if (watcher_) {
    done = [answered = watcher_(request), then = std::move(done)](kernels::CompileResponse response) {
      answered(response);
      then(std::move(response));
    };
  }
  unanswered_.emplace(request.id(), Unanswered{std::move(done), support::monotonic_nanoseconds()});
  lock.unlock();
  // If the compiler has gone, the receiver finds out too, and answers.
  support::send_message(socket_.get(), request);
}

void CompilerClient::receive() {
  for (kernels::CompileResponse response; support::receive_message(socket_.get(), response, INT_MAX);) {
    std::unique_lock lock(mutex_);
    const auto answered = unanswered_.extract(response.id());
    lock.unlock();
    if (!answered) {
      throw std::runtime_error("the compiler answered a request that was never made");
    }
    if (response.from_cache()) {
      ++status_.compile_cache_hits;
    } else if (!response.has_note()) {
      count_compile(support::monotonic_nanoseconds() - answered.mapped().asked);
    }
    answered.mapped().done(std::exchange(response, {}));
  }

  std::unique_lock lock(mutex_);
  gone_ = true;
  const auto abandoned = std::exchange(unanswered_, {});
  lock.unlock();
  for (const auto& [id, request] : abandoned) {
    request.done(obituary());
  }
}

void CompilerClient::count_compile(std::uint64_t nanoseconds) {
  const auto& bounds = StatusPage::compile_seconds_bounds;
  ++status_
        .compiles_by_time[std::ranges::lower_bound(bounds, static_cast<double>(nanoseconds) * 1e-9) - bounds.begin()];
  status_.compile_nanoseconds += nanoseconds;
  ++status_.compiles;
}

}  // namespace tandem::daemon
