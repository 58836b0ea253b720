#include "daemon/front/sharing/shared_gpu.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/worker/test_devices.hpp"

namespace tandem::daemon {
namespace {

using namespace std::chrono_literals;

/// A program that waits for each kernel is idle for a moment between them, and does not lose its turn over that.
constexpr auto pause_between_launches = 4ms;
/// While a job waits for its turn: how often to see whether the holder has gone idle.
constexpr auto contended_interval = 4ms;
/// A turn that has to bring its data in lasts this many times as long as that took, so that turns do not only swap.
constexpr int turn_per_warm_up = 5;
constexpr auto longest_warm_up = 10s;
/// A job that asks for memory evicts its own data if the answer falls short, so that waits while others are evicted.
constexpr auto longest_memory_answer = 1s;
/// While several users have jobs, a slice is this many launches long.
constexpr int launches_per_slice = 4;
/// For the keeper and for what runtimes allocate by themselves, but at most an eighth of the memory.
constexpr std::uint64_t runtime_reserve_bytes = 1024 * mebibyte;

}  // namespace

SharedGpu::SharedGpu(const JobContext& context, std::size_t device, UsageBook& book,
                     std::function<void(bool)> on_change)
    : context_(context), device_(device), book_(book), keeper_(context, device, std::move(on_change)) {}

void SharedGpu::add(Tenant& tenant) {
  GpuGrant* grant = tenant.grant.add_gpus();
  grant->set_device(device_);
  uses_.emplace(tenant.job->identity().id, Use{&tenant, grant});
}

void SharedGpu::remove(const Tenant& tenant) {
  if (auto entry = uses_.extract(tenant.job->identity().id)) {
    observe(entry.mapped(), Clock::now());
    memory_freed_ = memory_freed_ || entry.mapped().claim.memory_bytes > 0 || entry.mapped().grant->turn() > 0;
  }
}

Clock::time_point SharedGpu::update(const Config& config) {
  const Clock::time_point now = Clock::now();
  for (auto& [id, use] : uses_) {
    observe(use, now);
  }
  if (holder_share_) {
    turns_.charge(holder_, in_seconds(now - last_update_), *holder_share_);
    holder_share_.reset();
  }
  last_update_ = now;

  const Keeper::State state = keeper_.state();
  for (auto& [id, use] : uses_) {
    if (use.grant->out_of_service() != state.outage()) {
      use.grant->set_out_of_service(state.outage());
      use.tenant->urgent = true;
    }
  }
  if (!state.outage().empty()) {
    take_out_of_service(state);
  } else if (state.untested) {
    keeper_.admit();
  } else if (config.one_user_per_gpu) {
    take_turns(config, now, state.scrubbing);
  } else {
    contenders_.clear();
    holder_ = "(everybody)";
    let_in(true, now);
  }
  share_memory(config);
  describe_terms(config);
  return enforce(config, now);
}

void SharedGpu::observe(Use& use, Clock::time_point now) {
  const DeviceClaim before = std::exchange(
      use.claim, use.tenant->job->status().claim(device_, context_.device(device_).info().memory_bytes()));
  const Usage::Device& counters = use.claim.counters;
  const bool ran = use.claim.running || counters.kernels_launched != before.counters.kernels_launched;
  // Work that was there at the last look may have ended only just now.
  if (ran || use.claim.wanted || before.wanted) {
    use.last_active = use.tenant->last_active = now;
  }
  if (ran && use.grant->held() && !first_kernel_) {
    first_kernel_ = now;
  }
  use.wants = !use.tenant->set_aside &&
              (use.claim.wanted || (use.grant->held() && now < use.last_active + pause_between_launches));
  memory_freed_ = memory_freed_ || use.claim.memory_bytes < before.memory_bytes;
  if (use.claim.wanted_memory_bytes > 0 && use.tenant->rung && !use.asked) {
    use.asked = now;
  }
  if (counters.faults != before.counters.faults) {
    keeper_.suspect();
  }
  const double busy =
      in_seconds(std::chrono::nanoseconds(counters.busy_nanoseconds - before.counters.busy_nanoseconds));
  busy_seconds_ += busy;
  book_.charge(use.owner(), UsageBook::gpu, busy, context_.device_count() - context_.first_gpu(),
               in_seconds(now - last_update_));
}

void SharedGpu::take_out_of_service(const Keeper::State& state) {
  contenders_.clear();
  for (auto& [id, use] : uses_) {
    if (!state.failure.empty() && (use.claim.running || use.claim.memory_bytes > 0)) {
      use.tenant->job->end(Ending::device_failed, state.failure + "; the job had data there");
    }
    use.wants = false;
    use.waiting_since.reset();
    set_held(use, false);
  }
}

// ------------------------------------------------------------------------------------------------------------ Time

void SharedGpu::take_turns(const Config& config, Clock::time_point now, bool scrubbing) {
  contenders_.clear();
  bool occupied = false;
  for (const auto& [id, use] : uses_) {
    occupied = occupied || use.occupies();
    // A user whose last kernel overruns is still charged for it.
    const bool overrunning = withdrawing_ && use.occupies();
    if ((use.wants || overrunning) &&
        std::ranges::count(contenders_, use.owner().key, &scheduler::Shareholder::user) == 0) {
      contenders_.push_back(use.owner().shareholder());
    }
  }
  // The first wins a tie.
  std::ranges::partition(contenders_, [&](const scheduler::Shareholder& who) { return who.user != holder_; });
  if (scrubbing) {
    turn_began_ = now;
    return;
  }

  if (withdrawing_ ? !occupied : turn_is_over(config, now)) {
    const std::string next = turns_.next(contenders_).value_or(holder_);
    withdrawing_ = next != holder_ && occupied;
    if (next != holder_ && !occupied) {
      if (!hand_to(next, now)) {
        return;
      }
    } else if (next == holder_ && contenders_.size() > 1) {
      turn_began_ = now;
      turn_needed_memory_ = false;
    }
  }
  if (withdrawing_) {
    for (auto& [id, use] : uses_) {
      set_held(use, false);
    }
  } else {
    let_in(false, now);
  }

  const auto holder = std::ranges::find(contenders_, holder_, &scheduler::Shareholder::user);
  if (contenders_.size() > 1 && holder != contenders_.end()) {
    holder_share_ = scheduler::fair_shares(book_.weigh(contenders_, UsageBook::gpu))[holder - contenders_.begin()];
  }
}

bool SharedGpu::turn_is_over(const Config& config, Clock::time_point now) {
  if (std::ranges::count(contenders_, holder_, &scheduler::Shareholder::user) == 0) {
    return true;
  }
  for (const auto& [id, use] : uses_) {
    if (use.grant->held() && use.claim.wanted_memory_bytes > 0 && !first_kernel_) {
      turn_needed_memory_ = true;
    }
  }
  Clock::duration length = config.gpu_slice;
  if (turn_needed_memory_) {
    const Clock::duration warm_up = first_kernel_ ? (*first_kernel_ - turn_began_) * turn_per_warm_up : longest_warm_up;
    length = std::max(length, std::min<Clock::duration>(warm_up, longest_warm_up));
  }
  return now >= turn_began_ + length;
}

bool SharedGpu::hand_to(const std::string& user, Clock::time_point now) {
  // Nothing is known of what ran before the daemon started, but an administrator could read that anyway.
  const auto is_trusted = [&](const auto& entry) {
    return entry.second.owner().key == user && entry.second.owner().administrator;
  };
  const bool clean = holder_.empty() && std::ranges::any_of(uses_, is_trusted);
  if (!clean) {
    keeper_.scrub(std::exchange(memory_freed_, false));
  }
  holder_ = user;
  turn_began_ = now;
  turn_needed_memory_ = false;
  first_kernel_.reset();
  return clean;
}

void SharedGpu::let_in(bool everybody, Clock::time_point now) {
  std::map<std::string_view, int> highest_rank;
  for (const auto& [id, use] : uses_) {
    int& rank = highest_rank[use.owner().key];
    rank = std::max(rank, use.wants ? rank_of(use.tenant->job->request().priority()) : 0);
  }
  for (auto& [id, use] : uses_) {
    const bool held = (everybody || use.owner().key == holder_) && !use.tenant->set_aside &&
                      (use.wants || use.grant->held()) &&
                      rank_of(use.tenant->job->request().priority()) >= highest_rank[use.owner().key];
    if (held && use.waiting_since) {
      waits_.observe(in_seconds(now - *std::exchange(use.waiting_since, std::nullopt)));
    } else if (held && !use.grant->held()) {
      waits_.observe(0);
    }
    set_held(use, held);
  }
}

void SharedGpu::set_held(Use& use, bool held) {
  if (held != use.grant->held()) {
    use.grant->set_held(held);
    use.grant->set_turn(use.grant->turn() + (held ? 1 : 0));
    use.tenant->urgent = true;
  }
}

// ---------------------------------------------------------------------------------------------------------- Memory

std::uint64_t SharedGpu::capacity(const Config& config) const {
  const ProbedDevice& device = context_.device(device_);
  const std::uint64_t bytes = device.info().memory_bytes();
  const std::uint64_t runtime = is_test_device(device.info()) ? 0 : std::min(runtime_reserve_bytes, bytes / 8);
  const std::uint64_t display = device.drives_display() ? std::min(config.display_spare_bytes, bytes / 2) : 0;
  return std::min(bytes - runtime - display, config.gpu_memory_bytes);
}

void SharedGpu::share_memory(const Config& config) {
  // First the jobs that run now, by age, and then the others, the longest idle last.
  const auto runs = [](const Use* use) { return use->grant->held() && use->wants; };
  std::vector<Use*> order;
  order.reserve(uses_.size());
  for (auto& [id, use] : uses_) {
    order.push_back(&use);
  }
  std::ranges::sort(order, {}, [&](const Use* use) {
    return std::tuple(!runs(use), runs(use) ? Clock::duration() : last_update_ - use->last_active,
                      use->tenant->job->identity().id);
  });

  const std::uint64_t bytes = capacity(config);
  std::vector<scheduler::MemoryClaim> claims;
  for (const Use* use : order) {
    const std::uint64_t quota = use->owner().limits.gpu_memory_mib * mebibyte;
    claims.push_back({use->owner().key, quota > 0 ? std::min(quota, bytes) : bytes, use->claim.memory_bytes,
                      runs(use) ? use->claim.wanted_memory_bytes : 0});
  }
  const std::vector<std::uint64_t> limits = scheduler::memory_limits(claims, bytes);
  const bool evicting = !std::ranges::equal(claims, limits, std::less_equal(), &scheduler::MemoryClaim::held);
  for (std::size_t place = 0; place < order.size(); ++place) {
    Use& use = *order[place];
    const std::uint64_t limit = use.grant->out_of_service().empty() ? limits[place] : 0;
    if (use.asked) {
      if (evicting && limit >= use.grant->memory_bytes() && limit < claims[place].needed &&
          last_update_ < *use.asked + longest_memory_answer) {
        continue;
      }
      use.asked.reset();
      use.tenant->urgent = use.tenant->awaits_answer = true;
    }
    if (limit != use.grant->memory_bytes() && (limit < use.claim.memory_bytes || use.lacks_memory())) {
      use.tenant->urgent = true;
    }
    use.grant->set_memory_bytes(limit);
    use.grant->set_most_memory_bytes(claims[place].quota);
  }
}

// ----------------------------------------------------------------------------------------------------------- Terms

void SharedGpu::describe_terms(const Config& config) {
  const auto is_stranger = [&](const auto& entry) {
    return entry.second.owner().key != uses_.begin()->second.owner().key;
  };
  std::chrono::nanoseconds launch = config.gpu_slice;
  if (std::ranges::any_of(uses_, is_stranger)) {
    launch /= launches_per_slice;
  }
  if (context_.device(device_).drives_display()) {
    launch = std::min<std::chrono::nanoseconds>(launch, config.display_launch);
  }
  for (auto& [id, use] : uses_) {
    const auto rivals =
        std::ranges::count_if(contenders_, [&](const auto& who) { return who.user != use.owner().key; });
    use.grant->set_longest_launch_nanoseconds(launch.count());
    use.grant->set_wait_nanoseconds(use.grant->held() ? 0
                                                      : std::chrono::nanoseconds(config.gpu_slice * rivals).count());
  }
}

Clock::time_point SharedGpu::enforce(const Config& config, Clock::time_point now) {
  Clock::time_point next = never;
  for (auto& [id, use] : uses_) {
    Tenant& tenant = *use.tenant;
    if (use.wants && !use.occupies()) {
      use.waiting_since = use.waiting_since.value_or(now);
      tenant.hindrance = fmt::format("waiting for its turn on device {}", device_);
      next = std::min(next, now + contended_interval);
    } else if (use.wants && use.lacks_memory()) {
      tenant.hindrance =
          fmt::format("waiting for memory on device {}: it needs {} MiB, and other jobs leave {} MiB", device_,
                      use.claim.wanted_memory_bytes / mebibyte, use.grant->memory_bytes() / mebibyte);
    } else if (!use.wants) {
      use.waiting_since.reset();
    }

    if (use.asked) {
      next = std::min(next, *use.asked + longest_memory_answer);
    }

    const bool owes_turn = !use.grant->held() && use.occupies();
    if (!owes_turn && use.claim.memory_bytes <= use.grant->memory_bytes()) {
      use.owing_since.reset();
      continue;
    }
    tenant.owes = true;
    use.owing_since = use.owing_since.value_or(now);
    const Clock::time_point due = *use.owing_since + config.gpu_yield_time;
    if (now < due) {
      next = std::min(next, due);
    } else if (!tenant.job->ending()) {
      tenant.job->end(
          Ending::kept_gpu,
          fmt::format("the job kept {}{} for {} s after others were due it, as a kernel does that cannot be "
                      "cut into short parts (gpu_yield_seconds in the daemon's config)",
                      owes_turn ? "" : "the memory of ", context_.device_name(device_), config.gpu_yield_time.count()));
      keeper_.suspect();
    }
  }
  return next;
}

v1::DeviceStatus SharedGpu::status() const {
  const Keeper::State state = keeper_.state();
  v1::DeviceStatus status;
  status.set_out_of_service(state.outage());
  status.set_pci_address(context_.device(device_).pci_address());
  status.set_busy_seconds(busy_seconds_);
  status.set_memory_bytes(capacity(*context_.config.get()));
  status.set_scrubs(state.scrubs);
  status.set_failures(state.failures);
  if (state.sensors.has_celsius()) {
    status.set_celsius(state.sensors.celsius());
  }
  if (state.sensors.has_watts()) {
    status.set_watts(state.sensors.watts());
  }
  for (const auto& [id, use] : uses_) {
    status.set_memory_used_bytes(status.memory_used_bytes() + use.claim.memory_bytes);
    status.set_waiting_jobs(status.waiting_jobs() + (use.waiting_since ? 1 : 0));
  }
  return status;
}

}  // namespace tandem::daemon
