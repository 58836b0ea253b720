#include "daemon/front/jobs/status_reader.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/front/log.hpp"

namespace tandem::daemon {
namespace {

/// No counter grows faster: as bytes, it is a terabyte a second.
constexpr std::uint64_t max_count_per_nanosecond = 1000;
constexpr std::uint64_t max_launches_at_once = 1024;

/// Takes a copy, so that the text cannot change while it is read.
template <std::size_t Bytes>
std::string text_of(std::array<char, Bytes> field) {
  return printable({field.data(), strnlen(field.data(), Bytes)});
}

template <typename Known, typename Claimed>
struct Counter {
  std::uint64_t Known::* known;
  std::atomic<std::uint64_t> Claimed::* claimed;
};

using DeviceCounter = Counter<Usage::Device, StatusPage::Device>;
constexpr std::array device_counters = {
    DeviceCounter{&Usage::Device::kernels_launched, &StatusPage::Device::kernels_launched},
    DeviceCounter{&Usage::Device::busy_nanoseconds, &StatusPage::Device::busy_nanoseconds},
    DeviceCounter{&Usage::Device::faults, &StatusPage::Device::faults},
    DeviceCounter{&Usage::Device::bytes_to_device, &StatusPage::Device::bytes_to_device},
    DeviceCounter{&Usage::Device::bytes_from_device, &StatusPage::Device::bytes_from_device},
    DeviceCounter{&Usage::Device::bytes_evicted, &StatusPage::Device::bytes_evicted},
};

using JobCounter = Counter<Usage, StatusPage>;
constexpr std::array job_counters = {
    JobCounter{&Usage::bytes_uploaded, &StatusPage::bytes_uploaded},
    JobCounter{&Usage::bytes_downloaded, &StatusPage::bytes_downloaded},
    JobCounter{&Usage::nodes_failed, &StatusPage::nodes_failed},
    JobCounter{&Usage::nodes_split, &StatusPage::nodes_split},
    JobCounter{&Usage::nodes_streamed, &StatusPage::nodes_streamed},
    JobCounter{&Usage::compiles, &StatusPage::compiles},
    JobCounter{&Usage::compile_nanoseconds, &StatusPage::compile_nanoseconds},
    JobCounter{&Usage::compile_cache_hits, &StatusPage::compile_cache_hits},
};

void advance(std::uint64_t& known, std::uint64_t claimed, std::uint64_t age) {
  if (claimed > known && claimed / max_count_per_nanosecond <= age) {
    known = claimed;
  }
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (std::size_t index = 0; index < devices.size(); ++index) {
    for (const DeviceCounter& counter : device_counters) {
      devices[index].*counter.known += other.devices[index].*counter.known;
    }
  }
  for (const JobCounter& counter : job_counters) {
    this->*counter.known += other.*counter.known;
  }
  std::ranges::transform(compiles_by_time, other.compiles_by_time, compiles_by_time.begin(), std::plus());
  return *this;
}

StatusReader::StatusReader(std::size_t device_count)
    : device_count_(device_count),
      memory_(support::sealed_memory("tandem-status", sizeof(StatusPage))),
      mapping_(nullptr, sizeof(StatusPage), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get()),
      usage_(device_count) {
  set_front_asleep(false);
}

void StatusReader::advance_device(std::size_t device, std::uint64_t age) {
  Usage::Device& known = usage_.devices[device];
  for (const DeviceCounter& counter : device_counters) {
    advance(known.*counter.known, page().devices[device].*counter.claimed, age);
  }
  // Kernels that overlap are each counted in full.
  known.busy_nanoseconds = std::min(known.busy_nanoseconds, age);
}

Usage StatusReader::usage() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t nanoseconds = std::chrono::nanoseconds(age()).count();
  for (std::size_t index = 0; index < device_count_; ++index) {
    advance_device(index, nanoseconds);
  }
  for (const JobCounter& counter : job_counters) {
    advance(usage_.*counter.known, page().*counter.claimed, nanoseconds);
  }
  for (std::size_t bucket = 0; bucket < usage_.compiles_by_time.size(); ++bucket) {
    advance(usage_.compiles_by_time[bucket], page().compiles_by_time[bucket], nanoseconds);
  }
  return usage_;
}

DeviceClaim StatusReader::claim(std::size_t device, std::uint64_t capacity) {
  const std::scoped_lock lock(mutex_);
  advance_device(device, std::chrono::nanoseconds(age()).count());
  const StatusPage::Device& claimed = page().devices[device];
  return {.running = claimed.running_since != 0,
          .wanted = claimed.wanted != 0,
          .turn_ended = claimed.turn_ended,
          .memory_bytes = std::min(claimed.memory_bytes.load(), capacity),
          .wanted_memory_bytes = std::min(claimed.wanted_memory_bytes.load(), capacity),
          .counters = usage_.devices[device]};
}

std::optional<RunningKernel> StatusReader::oldest_kernel() const {
  std::optional<RunningKernel> oldest;
  for (std::size_t index = 0; index < device_count_; ++index) {
    const StatusPage::Device& device = page().devices[index];
    const std::chrono::nanoseconds claimed(static_cast<std::int64_t>(device.running_since.load()));
    if (claimed.count() == 0) {
      continue;
    }
    // An impossible time counts as the job's start, so that overwriting it does not escape the time limit.
    Clock::time_point since(claimed);
    if (since < created_ || since > Clock::now()) {
      since = created_;
    }
    if (!oldest || since < oldest->since) {
      oldest = {text_of(device.running_kernel), index, since,
                std::clamp<std::uint64_t>(device.running_launches, 1, max_launches_at_once)};
    }
  }
  return oldest;
}

std::string StatusReader::last_words() const { return text_of(page().last_words); }

}  // namespace tandem::daemon
