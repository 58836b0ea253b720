#include "daemon/front/jobs/status_reader.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/front/log.hpp"

namespace tandem::daemon {
namespace {

/// No counter grows faster: as bytes, it is a terabyte a second.
constexpr std::uint64_t max_count_per_nanosecond = 1000;

/// Takes a copy, so that the text cannot change while it is read.
template <std::size_t Bytes>
std::string text_of(std::array<char, Bytes> field) {
  return printable({field.data(), strnlen(field.data(), Bytes)});
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (std::size_t index = 0; index < devices.size(); ++index) {
    devices[index].kernels_launched += other.devices[index].kernels_launched;
    devices[index].busy_nanoseconds += other.devices[index].busy_nanoseconds;
  }
  bytes_uploaded += other.bytes_uploaded;
  bytes_downloaded += other.bytes_downloaded;
  nodes_failed += other.nodes_failed;
  compiles += other.compiles;
  compile_cache_hits += other.compile_cache_hits;
  return *this;
}

StatusReader::StatusReader(std::size_t device_count)
    : device_count_(device_count),
      memory_(support::sealed_memory("tandem-status", sizeof(StatusPage))),
      mapping_(nullptr, sizeof(StatusPage), PROT_READ, MAP_SHARED, memory_.get()),
      usage_(device_count) {}

Usage StatusReader::usage() {
  const auto nanoseconds = static_cast<std::uint64_t>(std::chrono::nanoseconds(age()).count());
  const auto advance = [&](std::uint64_t& known, std::uint64_t claimed) {
    if (claimed > known && claimed / max_count_per_nanosecond <= nanoseconds) {
      known = claimed;
    }
  };
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < device_count_; ++index) {
    advance(usage_.devices[index].kernels_launched, page().devices[index].kernels_launched);
    advance(usage_.devices[index].busy_nanoseconds, page().devices[index].busy_nanoseconds);
  }
  advance(usage_.bytes_uploaded, page().bytes_uploaded);
  advance(usage_.bytes_downloaded, page().bytes_downloaded);
  advance(usage_.nodes_failed, page().nodes_failed);
  advance(usage_.compiles, page().compiles);
  advance(usage_.compile_cache_hits, page().compile_cache_hits);
  return usage_;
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
      oldest = {text_of(device.running_kernel), index, since};
    }
  }
  return oldest;
}

std::string StatusReader::last_words() const { return text_of(page().last_words); }

}  // namespace tandem::daemon
