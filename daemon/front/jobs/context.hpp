#pragma once

#include <string>

#include "daemon/front/config.hpp"
#include "daemon/front/identity/directory.hpp"
#include "daemon/launcher/launcher.hpp"

namespace tandem::daemon {

/// What all jobs of a daemon share.
struct JobContext {
  /// The first device that is not the node device.
  [[nodiscard]] std::size_t cpu_index() const { return probe.devices(0).info().kind() == v1::DEVICE_KIND_NODE ? 1 : 0; }
  /// All the devices after the CPU are GPUs or test devices.
  [[nodiscard]] std::size_t first_gpu() const { return cpu_index() + 1; }
  [[nodiscard]] std::size_t device_count() const { return probe.devices_size(); }
  [[nodiscard]] const ProbedDevice& device(std::size_t index) const { return probe.devices(static_cast<int>(index)); }
  /// Those that jobs may use. Neighbours are listed together.
  [[nodiscard]] std::vector<std::uint32_t> processors() const {
    std::vector<std::uint32_t> numbers;
    for (const ProcessorPlace& place : device(cpu_index()).processors()) {
      numbers.push_back(place.number());
    }
    return numbers;
  }
  /// For messages.
  [[nodiscard]] std::string device_name(std::size_t index) const {
    return "device " + std::to_string(index) + " (" + device(index).info().name() + ")";
  }

  /// What a job's workers need beside what the job allocates: their code, rings and graph, and a GPU's runtime.
  [[nodiscard]] std::uint64_t worker_memory_bytes() const {
    return (device_count() > first_gpu() ? 1536 : 512) * mebibyte;
  }
  [[nodiscard]] WorkerOptions worker_options(const std::string& user_key, const Limits& limits) const {
    WorkerOptions options;
    options.set_user(user_key);
    options.set_cache_bytes(limits.cache_bytes());
    options.set_compile_seconds(config->compile_seconds);
    options.set_compile_memory_bytes(config->compile_memory_bytes);
    *options.mutable_withheld_gpus() = probe.left_out();
    return options;
  }

  const CurrentConfig& config;
  const ProbeResult& probe;
  Launcher& launcher;
  const Directory& directory;
};

}  // namespace tandem::daemon
