#include "daemon/front/sharing/arbiter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/refusal.hpp"
#include "daemon/front/waiting.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration shared_interval = 100ms;
constexpr Clock::duration lone_interval = 1s;
/// A job counts as idle after this long without work.
constexpr auto idle_time = 300ms;
constexpr auto save_delay = 60s;
constexpr auto sensor_patience = 1s;

}  // namespace

Arbiter::Arbiter(const JobContext& context, const std::filesystem::path& usage_file,
                 const std::function<void(std::size_t, bool)>& on_service)
    : context_(context), book_(usage_file, context.config->half_life), cpu_(context, book_) {
  for (std::size_t device = context.first_gpu(); device < context.device_count(); ++device) {
    on_service(device, true);
    gpus_.emplace_back(context, device, book_, [this, device, on_service](bool in_service) {
      look_soon();
      on_service(device, in_service);
    });
  }
  thread_ = std::thread([this] { run(); });
}

Arbiter::~Arbiter() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  look_soon();
  thread_.join();
  if (save_due_) {
    book_.save(book_.report());
  }
}

void Arbiter::add(const std::shared_ptr<Job>& job) {
  std::unique_lock lock(mutex_);
  Tenant& tenant = tenants_.emplace(job->identity().id, Tenant{job, job->owner()}).first->second;
  tenant.grant.set_memory_bytes(job->memory_credit());
  cpu_.add(tenant);
  for (SharedGpu& gpu : gpus_) {
    gpu.add(tenant);
  }
  book_.count_job(*tenant.owner);
  replan_due_ = true;
  step();
  job->start(tenant.grant);
  tenant.sent = tenant.grant.SerializeAsString();
  lock.unlock();
  look_soon();
}

void Arbiter::remove(const Job& job) {
  const std::scoped_lock lock(mutex_);
  const auto entry = tenants_.extract(job.identity().id);
  if (!entry) {
    return;
  }
  for (SharedGpu& gpu : gpus_) {
    gpu.remove(entry.mapped());
  }
  try {
    cpu_.remove(entry.mapped());
  } catch (const std::exception& error) {
    log_warning(fmt::format("job {}: its last processor time is not counted: {}", job.identity().id, error.what()));
  }
  save_due_ = save_due_.value_or(Clock::now() + save_delay);
  replan_due_ = true;
  look_soon();
}

std::string Arbiter::hindrance(const Job& job) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tenants_.find(job.identity().id);
  return found != tenants_.end() ? found->second.hindrance : "";
}

void Arbiter::refund(const User& user, double cpu_seconds, double gpu_seconds, double interval) {
  const std::scoped_lock lock(mutex_);
  // If the user has other jobs, the last of it has yet to be charged.
  measure_if_due(Clock::now(), {});
  book_.refund(user, UsageBook::cpu, cpu_seconds, context_.device(context_.cpu_index()).processors_size(), interval);
  book_.refund(user, UsageBook::gpu, gpu_seconds, gpus_.size(), interval);
  save_due_ = save_due_.value_or(Clock::now() + save_delay);
  look_soon();
}

void Arbiter::reconsider() {
  const std::scoped_lock lock(mutex_);
  for (SharedGpu& gpu : gpus_) {
    gpu.keeper().reconsider();
  }
  replan_due_ = true;
  look_soon();
}

Keeper& Arbiter::keeper_of(std::size_t device) {
  if (device < context_.first_gpu() || device >= context_.device_count()) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("device {} is not a GPU of this node", device));
  }
  return std::next(gpus_.begin(), static_cast<std::ptrdiff_t>(device - context_.first_gpu()))->keeper();
}

void Arbiter::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    Clock::time_point next = Clock::now() + lone_interval;
    try {
      next = step();
    } catch (const std::exception& error) {
      log_warning(fmt::format("cannot share out the node: {}", error.what()));
    }
    std::optional<v1::UsageReport> unsaved;
    if (save_due_ && Clock::now() >= *save_due_) {
      unsaved = book_.report();
      save_due_.reset();
    }
    next = std::min(next, save_due_.value_or(never));
    lock.unlock();
    if (unsaved) {
      book_.save(*unsaved);
    }
    Waiting waiting;
    waiting.on_readable(doorbell_.descriptor(), [this] { doorbell_.clear(); });
    waiting.wait(next);
    lock.lock();
  }
}

Clock::time_point Arbiter::step() {
  const Clock::time_point now = Clock::now();
  const auto config = context_.config.get();
  const Clock::duration interval = tenants_.size() > 1 ? shared_interval : lone_interval;
  book_.set_half_life(config->half_life);
  observe(now);
  measure_if_due(now, interval);

  Clock::time_point next = never;
  for (SharedGpu& gpu : gpus_) {
    next = std::min(next, gpu.update(*config));
  }
  if (std::exchange(replan_due_, false)) {
    cpu_.plan(tenants_);
  }
  if (!send_grants(now)) {
    next = std::min(next, now + shared_interval);
  }

  // The pages say "asleep" for one look before it is so, in case an executor has just missed that.
  const bool busy = now < last_busy_ + idle_time;
  for (auto& [id, tenant] : tenants_) {
    tenant.job->status().set_front_asleep(!busy);
    tenant.job->set_paused(tenant.set_aside && !tenant.owes);
  }
  if (busy) {
    save_due_ = save_due_.value_or(now + save_delay);
  }
  return std::exchange(was_busy_, busy) || busy ? std::min(next, std::max(last_measured_ + interval, now + 1ms)) : next;
}

void Arbiter::observe(Clock::time_point now) {
  const auto exclusive =
      std::ranges::find_if(tenants_, [](const auto& entry) { return entry.second.job->request().exclusive(); });
  for (auto& [id, tenant] : tenants_) {
    auto owner = tenant.job->owner();
    replan_due_ = replan_due_ || owner != tenant.owner;
    tenant.owner = std::move(owner);
    tenant.set_aside = exclusive != tenants_.end() && exclusive->first != id;
    tenant.rung = tenant.job->take_ring();
    tenant.owes = false;
    tenant.hindrance = tenant.set_aside ? "another job has exclusive use of the node" : "";

    const DeviceClaim claim = tenant.job->status().claim(context_.cpu_index(), 0);
    const std::uint64_t launches = claim.counters.kernels_launched;
    if (std::exchange(tenant.cpu_launches, launches) != launches || claim.running) {
      tenant.last_active = now;
    }
  }
}

void Arbiter::measure_if_due(Clock::time_point now, Clock::duration interval) {
  if (now >= last_measured_ + interval) {
    last_measured_ = now;
    last_busy_ = cpu_.measure(tenants_) ? now : last_busy_;
    replan_due_ = true;
  }
}

bool Arbiter::send_grants(Clock::time_point now) {
  bool all_sent = true;
  for (auto& [id, tenant] : tenants_) {
    last_busy_ = std::max(last_busy_, tenant.last_active);
    if (tenant.sent.empty() || !(tenant.urgent || now < tenant.last_active + idle_time)) {
      continue;
    }
    std::string current = tenant.grant.SerializeAsString();
    tenant.urgent = (current != tenant.sent || tenant.awaits_answer) && !tenant.job->send_grant(tenant.grant);
    if (tenant.urgent) {
      all_sent = false;
    } else {
      tenant.sent = std::move(current);
      tenant.awaits_answer = false;
    }
  }
  return all_sent;
}

Arbiter::Figures Arbiter::figures() {
  const Clock::time_point deadline = Clock::now() + sensor_patience;
  for (SharedGpu& gpu : gpus_) {
    gpu.keeper().request_sensors();
  }
  for (SharedGpu& gpu : gpus_) {
    gpu.keeper().await_sensors(deadline);
  }

  const std::scoped_lock lock(mutex_);
  catch_up();
  Figures figures{.devices = {v1::DeviceStatus()}, .turn_waits = {}, .by_user = book_.since_start()};
  figures.devices[0].set_busy_seconds(cpu_.busy_seconds());
  figures.devices[0].set_memory_bytes(context_.config->memory_bytes);
  for (const SharedGpu& gpu : gpus_) {
    figures.devices.push_back(gpu.status());
    figures.turn_waits.push_back(gpu.waits());
  }
  for (std::size_t index = context_.cpu_index(); v1::DeviceStatus& device : figures.devices) {
    device.set_index(index);
    device.set_name(context_.device(index++).info().name());
  }
  return figures;
}

v1::UsageReport Arbiter::usage() {
  const std::scoped_lock lock(mutex_);
  catch_up();
  return book_.report();
}

void Arbiter::catch_up() {
  if (!tenants_.empty()) {
    measure_if_due(Clock::now(), shared_interval);
    step();
    // What that step found may need the thread sooner than it knows.
    look_soon();
  }
}

}  // namespace tandem::daemon
