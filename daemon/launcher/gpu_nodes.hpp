#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::daemon {

/// The device nodes that belong to the one GPU at a PCI address, such as 0000:c1:00.0. Without them no runtime can use
/// it. `root` holds proc/ and sys/. Throws unless the address is a plain name.
std::vector<std::filesystem::path> nodes_of_gpu(std::string pci_address, const std::filesystem::path& root = "/");

}  // namespace tandem::daemon
