#include "daemon/devices/probe.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

#include "daemon/devices/gpu/gpu.hpp"
#include "daemon/devices/gpu/sensors.hpp"
#include "daemon/devices/opencl/opencl_device.hpp"
#include "daemon/devices/test/test_device.hpp"
#include "daemon/worker/gpu_choice.hpp"
#include "daemon/worker/pci_address.hpp"
#include "daemon/worker/status_page.hpp"
#include "daemon/worker/test_devices.hpp"
#include "support/slurm.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint32_t cpu_max_group_size = 4096;
constexpr std::uint64_t cpu_local_memory_bytes = std::uint64_t{1} << 20;
constexpr std::uint32_t cpu_max_argument_bytes = std::uint32_t{64} << 10;
constexpr std::uint32_t amd_vendor_id = 0x1022;
constexpr std::uint32_t intel_vendor_id = 0x8086;

/// 0 if Linux does not say.
std::uint32_t clock_mhz() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("cpu MHz")) {
      return std::strtoul(line.c_str() + line.find(':') + 1, nullptr, 10);
    }
  }
  return 0;
}

std::uint32_t floats_in_a_vector() {
  if (__builtin_cpu_supports("avx512f")) {
    return 16;
  }
  return __builtin_cpu_supports("avx") ? 8 : 4;
}

/// Drops the first `count` cores, but never the last.
void reserve_cores(std::vector<Processor>& processors, std::uint32_t count) {
  for (; count > 0; --count) {
    const auto on_first_core = [core = processors.front().domains](const Processor& each) {
      return each.domains == core;
    };
    if (std::ranges::all_of(processors, on_first_core)) {
      return;
    }
    std::erase_if(processors, on_first_core);
  }
}

/// The CPU device, which comes first, always stays.
void leave_out(const DeviceOptions& options, ProbeResult& result) {
  auto& devices = *result.mutable_devices();
  const auto names = [](const std::string& entry, const ProbedDevice& device) {
    return !entry.empty() && (strcasecmp(entry.c_str(), device.pci_address().c_str()) == 0 ||
                              device.info().name().find(entry) != std::string::npos);
  };
  for (const std::string& entry : options.leave_out()) {
    if (std::any_of(devices.begin() + 1, devices.end(), std::bind_front(names, entry))) {
      continue;
    }
    // The probe was not shown a card that is named by its address.
    if (is_pci_address(entry) && std::filesystem::exists(gpu::sysfs_folder(entry))) {
      result.add_left_out(entry);
    } else {
      result.add_notes(fmt::format("no GPU to leave out has '{}' as its PCI address or in its name", entry));
    }
  }
  const auto is_left_out = [&](const ProbedDevice& device) {
    return std::ranges::any_of(options.leave_out(), [&](const std::string& entry) { return names(entry, device); });
  };
  for (const ProbedDevice& device : devices) {
    if (is_left_out(device) && !device.pci_address().empty()) {
      result.add_left_out(device.pci_address());
    }
  }
  devices.erase(std::remove_if(devices.begin() + 1, devices.end(), is_left_out), devices.end());
}

/// Lists only the GPUs that Slurm has allocated. If more show than it has, no device cgroup hides the others, and so
/// its numbers count the node's GPUs in the order of the bus.
void probe_allocated_gpus(const DeviceOptions& options, const std::vector<std::string>& allocated,
                          ProbeResult& result) {
  if (allocated.empty()) {
    return;
  }
  auto& devices = *result.mutable_devices();
  const int first = devices.size();
  probe_gpus(options, result);
  // HIP and CUDA have chosen already, if they were told.
  const int chosen = support::slurm::leading_gpu_variable() ? devices.size() - first : 0;
  probe_opencl_devices(options, result);
  if (std::cmp_less_equal(devices.size() - first, allocated.size())) {
    return;
  }
  const std::vector<ProbedDevice> found(devices.begin() + first, devices.end());
  const auto is_anothers = [&](const ProbedDevice& device) {
    const auto place = std::ranges::count_if(found, [&](const ProbedDevice& other) {
      return strcasecmp(other.pci_address().c_str(), device.pci_address().c_str()) < 0;
    });
    return std::cmp_greater_equal(chosen, allocated.size()) || device.pci_address().empty() ||
           std::ranges::count(allocated, std::to_string(place)) == 0;
  };
  devices.erase(std::remove_if(devices.begin() + first + chosen, devices.end(), is_anothers), devices.end());
}

ProbedDevice probe_cpu(const DeviceOptions& options) {
  Machine machine = read_topology();
  reserve_cores(machine.processors, options.reserved_cores());
  ProbedDevice cpu;
  v1::Device& info = *cpu.mutable_info();
  for (const Processor& processor : machine.processors) {
    ProcessorPlace& place = *cpu.add_processors();
    place.set_number(processor.number);
    place.mutable_domains()->Add(processor.domains.begin(), processor.domains.end());
    const auto [package, numa_node, l3_cache, core] = processor.domains;
    v1::UnitPlace& unit = *info.add_unit_places();
    unit.set_numa_node(numa_node);
    unit.set_l3_cache(l3_cache);
  }
  info.set_kind(v1::DEVICE_KIND_CPU);
  info.set_name(machine.model);
  info.set_vendor(machine.vendor);
  info.set_vendor_id(machine.vendor == "GenuineIntel" ? intel_vendor_id : amd_vendor_id);
  info.set_driver("cpu");
  info.set_driver_version(TANDEM_VERSION);
  info.set_architecture(options.cpu_architecture().empty() ? "native" : options.cpu_architecture());
  info.set_compute_units(machine.processors.size());
  info.set_clock_mhz(clock_mhz());
  info.set_memory_bytes(machine.memory_bytes);
  info.set_cache_bytes(machine.cache_bytes);
  info.set_local_memory_bytes(cpu_local_memory_bytes);
  info.set_max_group_size(cpu_max_group_size);
  info.mutable_max_group_extent()->Resize(3, cpu_max_group_size);
  info.set_max_argument_bytes(cpu_max_argument_bytes);
  info.set_lanes(floats_in_a_vector());
  info.set_fp64(true);
  info.set_atomic64(true);
  return cpu;
}

/// It has the host's memory, since whatever does not fit elsewhere runs on the CPU.
v1::Device describe_node(const ProbeResult& members) {
  v1::Device node = members.devices(0).info();
  node.set_kind(v1::DEVICE_KIND_NODE);
  node.set_name(fmt::format("Tandem node of {} devices", members.devices_size()));
  node.set_vendor("Tandem");
  node.set_driver("node");
  node.clear_architecture();
  node.clear_unit_places();
  node.set_compute_units(0);
  for (const ProbedDevice& probed : members.devices()) {
    const v1::Device& member = probed.info();
    node.set_compute_units(node.compute_units() + member.compute_units());
    node.set_local_memory_bytes(std::min(node.local_memory_bytes(), member.local_memory_bytes()));
    node.set_max_group_size(std::min(node.max_group_size(), member.max_group_size()));
    for (int dimension = 0; dimension < 3; ++dimension) {
      node.set_max_group_extent(dimension,
                                std::min(node.max_group_extent(dimension), member.max_group_extent(dimension)));
    }
    node.set_max_argument_bytes(std::min(node.max_argument_bytes(), member.max_argument_bytes()));
    node.set_lanes(std::max(node.lanes(), member.lanes()));
    node.set_fp64(node.fp64() && member.fp64());
    node.set_atomic64(node.atomic64() && member.atomic64());
  }
  return node;
}

}  // namespace

ProbeResult probe_devices(const DeviceOptions& options) {
  ProbeResult result;
  *result.add_devices() = probe_cpu(options);
  if (const char* allocated = std::getenv(allocated_gpus_variable)) {
    probe_allocated_gpus(options, support::slurm::entries_of(allocated), result);
  } else {
    probe_gpus(options, result);
    probe_opencl_devices(options, result);
  }
  probe_test_devices(options, result);
  leave_out(options, result);

  auto& devices = *result.mutable_devices();
  if (constexpr int most = StatusPage::max_devices - 1; devices.size() > most) {
    result.add_notes(fmt::format("only the first {} of {} devices are used", most, devices.size()));
    devices.DeleteSubrange(most, devices.size() - most);
  }
  if (devices.size() > 1) {
    v1::Device node = describe_node(result);
    *devices.Add()->mutable_info() = std::move(node);
    std::rotate(devices.pointer_begin(), devices.pointer_end() - 1, devices.pointer_end());
  }
  for (int index = 0; index < devices.size(); ++index) {
    devices[index].mutable_info()->set_index(index);
  }
  return result;
}

std::vector<Processor> granted_processors(const ProbedDevice& cpu, const Grant& grant) {
  std::vector<Processor> granted;
  for (std::uint32_t unit = 0; std::cmp_less(unit, cpu.processors_size()); ++unit) {
    const ProcessorPlace& place = cpu.processors(static_cast<int>(unit));
    if (grant.processors().empty() || std::ranges::count(grant.processors(), place.number()) > 0) {
      Processor& processor = granted.emplace_back(Processor{.number = place.number(), .unit = unit});
      std::copy_n(place.domains().begin(), std::min<std::size_t>(place.domains_size(), processor.domains.size()),
                  processor.domains.begin());
    }
  }
  return granted;
}

kernels::Target cpu_target(const DeviceOptions& options, const v1::Device& cpu) {
  kernels::Target target;
  target.set_cache_bytes(cpu.cache_bytes());
  target.set_kind(kernels::TARGET_KIND_X86_64);
  target.set_architecture(options.cpu_architecture());
  target.set_unvectorised(options.cpu_unvectorised());
  return target;
}

std::unique_ptr<Device> open_accelerator(const ProbedDevice& probed, Pool& pool, Compiler& compiler) {
  if (probed.info().driver() == opencl_driver_name) {
    return open_opencl_device(probed, compiler);
  }
  return is_test_device(probed.info()) ? open_test_device(probed, pool, compiler) : open_gpu(probed, compiler);
}

}  // namespace tandem::daemon
