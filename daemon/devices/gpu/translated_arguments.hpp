// The device's half of address translation. kernels/gpu/arguments.hpp gives the layout.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/devices/device.hpp"
#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon {

/// Never empty. Each entry reaches half a page beyond its allocation on both sides, so that a pointer one past
/// the end, or just before the start, still translates with the allocation that it came from.
std::vector<kernels::TableEntry> translation_table(std::span<const Mapping> mappings);

/// The launch's argument block with what `layout` adds to it. `table` says where the device finds the translation_table
/// of the launch's mappings. A pointer argument that is in no mapping, such as null, stays as it is.
std::string translated_arguments(const KernelLaunch& launch, const kernels::AddressTranslation& layout,
                                 kernels::TableReference table);

}  // namespace tandem::daemon
