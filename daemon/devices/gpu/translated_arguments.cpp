#include "daemon/devices/gpu/translated_arguments.hpp"

#include <algorithm>
#include <cstring>

#include "wire/limits.hpp"

namespace tandem::daemon {
namespace {

/// Allocations are a page apart or more, so entries never overlap.
constexpr std::uint64_t margin = wire::page_bytes / 2;

kernels::TableEntry entry_for(const Mapping& mapping) {
  return {.begin = mapping.address - margin,
          .end = mapping.address + mapping.bytes + margin,
          .displacement = mapping.device_address - mapping.address};
}

DeviceAddress translate(std::uint64_t address, std::span<const Mapping> mappings) {
  const auto mapping = std::partition_point(mappings.begin(), mappings.end(),
                                            [&](const Mapping& each) { return entry_for(each).end <= address; });
  const bool found = mapping != mappings.end() && entry_for(*mapping).begin <= address;
  return found ? address + entry_for(*mapping).displacement : address;
}

}  // namespace

std::vector<kernels::TableEntry> translation_table(std::span<const Mapping> mappings) {
  std::vector<kernels::TableEntry> table(std::max<std::size_t>(mappings.size(), 1));
  std::transform(mappings.begin(), mappings.end(), table.begin(), entry_for);
  return table;
}

std::string translated_arguments(const KernelLaunch& launch, const kernels::AddressTranslation& layout,
                                 kernels::TableReference table) {
  std::string block(layout.offset() + sizeof table + sizeof(DeviceAddress) * layout.pointers_size(), '\0');
  launch.arguments.copy(block.data(), layout.offset());
  char* next = block.data() + layout.offset();
  const auto append = [&](const auto& value) {
    std::memcpy(next, &value, sizeof value);
    next += sizeof value;
  };
  append(table);
  for (const std::uint32_t offset : layout.pointers()) {
    // A kernel may load from beyond its arguments, and that must not take the executor with it.
    std::uint64_t address = 0;
    if (offset + sizeof address <= layout.offset()) {
      std::memcpy(&address, block.data() + offset, sizeof address);
    }
    append(translate(address, launch.mappings));
  }
  return block;
}

}  // namespace tandem::daemon
