#include "tests/gpu/stand_in/runtime.hpp"

#include <utility>

namespace tandem::test::hip {

void expect(bool condition, const char* rule) {
  if (!condition) {
    throw Refusal{1, rule};
  }
}

bool Stream::run_until(const std::function<bool()>& reached) {
  while (!reached()) {
    if (!steps.front()()) {
      return false;
    }
    steps.pop_front();
  }
  return true;
}

bool Mark::reach() {
  return passed || stream->run_until([&] { return passed.has_value(); });
}

thread_local int Runtime::current_device = 0;

Runtime& Runtime::get() {
  static Runtime runtime;
  return runtime;
}

int Runtime::call(const std::string& function, const std::function<void(Runtime&)>& body) {
  const std::lock_guard lock(mutex_);
  ++calls_[function];
  if (const auto injected = injected_.extract(function)) {
    return injected.mapped();
  }
  if (fault != 0) {
    return fault;
  }
  try {
    expect(initialised || function == "hipInit", "hipInit has not been called");
    body(*this);
    return fault;
  } catch (const Refusal& refusal) {
    if (!refusal.complaint.empty()) {
      complaints_.push_back(function + ": " + refusal.complaint);
    }
    return fault != 0 ? fault : refusal.status;
  }
}

std::uint64_t Runtime::add_region(Region region) {
  const std::uint64_t address = next_address_;
  next_address_ += (region.bytes / 4096 + 2) * 4096;
  regions.emplace(address, std::move(region));
  return address;
}

char* Runtime::device_bytes(std::uint64_t address, std::size_t bytes) {
  auto found = regions.upper_bound(address);
  expect(found != regions.begin(), "the address is not a device's");
  const auto& [start, region] = *--found;
  expect(address + bytes <= start + region.bytes, "the range leaves its allocation");
  return region.data + (address - start);
}

void Runtime::expect_pinned(const void* host, std::size_t bytes) const {
  const auto* first = static_cast<const char*>(host);
  const auto after = pinned.upper_bound(first);
  const auto next = registered.upper_bound(host);
  expect((after != pinned.begin() && first + bytes <= std::prev(after)->first + std::prev(after)->second.size()) ||
             (next != registered.begin() &&
              first + bytes <= static_cast<const char*>(std::prev(next)->first) + std::prev(next)->second),
         "the host memory is not pinned, so the copy would block");
}

void Runtime::enqueue(Stream* stream, std::function<void()> step) {
  use(streams, stream).steps.emplace_back([step = std::move(step)] {
    step();
    return true;
  });
}

void Runtime::wait_for_all_streams() {
  for (auto& entry : streams.alive) {
    Stream& stream = *entry.second;
    expect(stream.device != current_device || stream.run_until([&] { return stream.steps.empty(); }),
           "it would wait for a kernel that is still running");
  }
}

std::vector<std::string> Runtime::take_complaints() {
  const std::lock_guard lock(mutex_);
  // Nothing can be freed after a fault.
  const auto expect_none = [&](auto& objects, const char* kind) {
    if (!objects.empty() && fault == 0) {
      complaints_.push_back(std::to_string(objects.size()) + " leaked: " + kind);
    }
    objects.clear();
  };
  expect_none(streams.alive, "streams");
  expect_none(events.alive, "events");
  expect_none(modules.alive, "modules");
  expect_none(graphs.alive, "graphs");
  expect_none(regions, "device memory");
  expect_none(pinned, "pinned memory");
  expect_none(registered, "registered memory");
  for (const auto& [function, status] : std::exchange(injected_, {})) {
    complaints_.push_back(function + " was to fail but was never called");
  }
  fault = coming_fault = 0;
  kernels_paused = false;
  launches.clear();
  blocking_devices.clear();
  return std::exchange(complaints_, {});
}

std::vector<RecordedLaunch> Runtime::take_launches() {
  const std::lock_guard lock(mutex_);
  return std::exchange(launches, {});
}

std::size_t Runtime::calls(const std::string& function) {
  const std::lock_guard lock(mutex_);
  return calls_[function];
}

std::size_t Runtime::filled_bytes() {
  const std::lock_guard lock(mutex_);
  return filled;
}

std::string Runtime::read_device_memory(std::uint64_t address, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  return {device_bytes(address, bytes), bytes};
}

void Runtime::fail_once(const std::string& function, int status) {
  const std::lock_guard lock(mutex_);
  injected_[function] = status;
}

void Runtime::fault_in_next_kernel(int status) {
  const std::lock_guard lock(mutex_);
  coming_fault = status;
}

void Runtime::pause_kernels(bool paused) {
  const std::lock_guard lock(mutex_);
  kernels_paused = paused;
}

}  // namespace tandem::test::hip

tandem::test::StandInControl* stand_in_control() { return &tandem::test::hip::Runtime::get(); }
