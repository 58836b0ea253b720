// Queues, events and asynchronous errors.
#include <algorithm>

#include "client/cpp/sycl/command_group.hpp"
#include "client/cpp/sycl/queue_state.hpp"

namespace sycl {
namespace detail {
namespace {

constexpr size_t max_spare_partials = 8;

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "a host task threw something that is no std::exception";
  }
}

const context& default_context() {
  static const auto* const everything = new context();
  return *everything;
}

const client::Event* outcome_of(const event& command) {
  if (command.is_recorded()) {
    fail(errc::invalid, "the event stands for a node of a graph, so it has no status and cannot be waited for");
  }
  return static_cast<client::Event*>(command.state().get());
}

const v1::Timing& timing_of(const event& command) {
  if (command.origin() == nullptr || !command.origin()->options.timed) {
    fail(errc::invalid, "profiling information needs a queue with property::queue::enable_profiling");
  }
  command.wait();
  if (const auto& failure = outcome_of(command)->failure()) {
    throw exception(errc::profiling, std::string("the command has no timings, as it failed: ") + failure->what());
  }
  if (outcome_of(command)->timing().node() == 0) {
    fail(errc::invalid, "profiling a graph needs property::graph::enable_profiling when it is finalised");
  }
  return outcome_of(command)->timing();
}

}  // namespace

QueueState::QueueState(context scope, const device& member, async_handler handler, const property_list& properties)
    : owner(std::move(scope)),
      target(member),
      options{member.index(), properties.has_property<property::queue::in_order>(),
              properties.has_property<property::queue::enable_profiling>(),
              member.state()->parent ? member.state()->units : client::ComputeUnits{}},
      core(translate_errors([&] { return job().make_queue(options); })),
      handler_(handler ? std::move(handler) : owner.state()->handler) {
  check_member(owner, target);
}

QueueState::~QueueState() {
  delete spare_commands.load();
  try {
    for (const Partials& partials : spare_partials_) {
      job().release(partials.address);
    }
    if (handler_) {
      throw_asynchronous();
    } else {
      collect_failures();
    }
  } catch (...) {
    report("while a queue was destroyed: " + message_of(std::current_exception()));
  }
}

std::exception_ptr QueueState::exception_for(const client::Error& failure) {
  const std::lock_guard lock(thrown->mutex);
  if (failure.code() == v1::ERROR_CODE_HOST && !thrown->oldest_first.empty()) {
    std::exception_ptr original = std::move(thrown->oldest_first.front());
    thrown->oldest_first.pop_front();
    return original;
  }
  return std::make_exception_ptr(exception(owner, to_exception(failure).code(), failure.what()));
}

void QueueState::collect_failures() {
  const std::lock_guard lock(mutex_);
  for (const client::EventPtr& failed : job().take_failures(*core)) {
    const client::Error& failure = *failed->failure();
    const std::exception_ptr error = exception_for(failure);
    const bool is_consequence =
        failure.code() == v1::ERROR_CODE_POISONED || failure.code() == v1::ERROR_CODE_CONNECTION;
    if (failures_.empty() && !handler_) {
      report("a command failed, and its queue has no async_handler: " + message_of(error));
    }
    if (failures_.empty() || (handler_ && !is_consequence)) {
      failures_.push_back(error);
    }
  }
}

void QueueState::throw_asynchronous() {
  collect_failures();
  std::unique_lock lock(mutex_);
  std::vector<std::exception_ptr> errors = std::exchange(failures_, {});
  lock.unlock();
  if (errors.empty()) {
    return;
  }
  if (!handler_) {
    std::terminate();
  }
  handler_(exception_list(std::move(errors)));
}

Partials QueueState::take_partials(size_t bytes) {
  if (!may_be_recording) {
    const std::lock_guard lock(mutex_);
    const auto usable = std::ranges::find_if(spare_partials_, [&](const Partials& spare) {
      return spare.bytes >= bytes && (options.in_order || !spare.last_use || spare.last_use->ended());
    });
    if (usable != spare_partials_.end()) {
      Partials taken = std::move(*usable);
      spare_partials_.erase(usable);
      return taken;
    }
  }
  return {translate_errors([&] { return job().allocate(bytes, v1::MEMORY_KIND_BUFFER); }), bytes, nullptr};
}

void QueueState::return_partials(Partials partials) {
  const std::lock_guard lock(mutex_);
  spare_partials_.push_back(std::move(partials));
  if (spare_partials_.size() > max_spare_partials) {
    job().release(spare_partials_.front().address);
    spare_partials_.erase(spare_partials_.begin());
  }
}

}  // namespace detail

queue::queue(const device& target, const async_handler& handler, const property_list& properties)
    : queue(detail::default_context(), target, handler, properties) {}

queue::queue(const context& owner, const device& target, const async_handler& handler, const property_list& properties)
    : Handle(std::make_shared<detail::QueueState>(owner, target, handler, properties)), PropertyOwner(properties) {}

context queue::get_context() const { return state()->owner; }

device queue::get_device() const { return state()->target; }

void queue::wait() const {
  if (ext_oneapi_get_state() == ext::oneapi::experimental::queue_state::recording) {
    detail::fail(errc::invalid, "a queue cannot be waited for while it records into a graph");
  }
  detail::job().wait(*state()->core);
  state()->collect_failures();
}

void queue::wait_and_throw() const {
  wait();
  throw_asynchronous();
}

void queue::throw_asynchronous() const { state()->throw_asynchronous(); }

context info::queue::context::query(const sycl::queue& owner) { return owner.get_context(); }

device info::queue::device::query(const sycl::queue& owner) { return owner.get_device(); }

event::event() {
  static std::atomic<std::uint64_t> count;
  number_ = ++count;
}

std::vector<event> event::get_wait_list() const {
  std::vector<event> earlier;
  if (wait_list_) {
    for (const detail::WaitList::Entry& entry : wait_list_->entries) {
      std::shared_ptr<void> outcome = entry.outcome.lock();
      std::shared_ptr<detail::QueueState> origin = entry.origin.lock();
      if (outcome && origin) {
        earlier.emplace_back(detail::Internal{}, std::move(outcome), std::move(origin), entry.wait_list.lock());
      }
    }
  }
  return earlier;
}

void event::wait() const {
  if (state()) {
    detail::job().wait(*detail::outcome_of(*this));
    origin_->collect_failures();
  }
}

void event::wait_and_throw() const {
  wait();
  if (origin_) {
    origin_->throw_asynchronous();
  }
}

void event::wait(const std::vector<event>& events) {
  for (const event& each : events) {
    each.wait();
  }
}

void event::wait_and_throw(const std::vector<event>& events) {
  wait(events);
  for (const event& each : events) {
    each.wait_and_throw();
  }
}

info::event_command_status info::event::command_execution_status::query(const sycl::event& owner) {
  if (!owner.state() || detail::outcome_of(owner)->ended()) {
    return return_type::complete;
  }
  detail::job().flush();
  return return_type::submitted;
}

std::uint64_t info::event_profiling::command_submit::query(const sycl::event& owner) {
  return detail::timing_of(owner).submitted();
}

std::uint64_t info::event_profiling::command_start::query(const sycl::event& owner) {
  return detail::timing_of(owner).started();
}

std::uint64_t info::event_profiling::command_end::query(const sycl::event& owner) {
  return detail::timing_of(owner).ended();
}

device ext::tandem::info::event_profiling::device::query(const sycl::event& owner) {
  return detail::physical_device(detail::timing_of(owner).device());
}

}  // namespace sycl
