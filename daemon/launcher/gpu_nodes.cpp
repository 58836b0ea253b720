#include "daemon/launcher/gpu_nodes.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>

#include "daemon/launcher/cgroup.hpp"

namespace tandem::daemon {

namespace fs = std::filesystem;

std::vector<fs::path> nodes_of_gpu(std::string pci_address, const fs::path& root) {
  require_plain_name(pci_address);
  std::ranges::transform(pci_address, pci_address.begin(), [](unsigned char digit) { return std::tolower(digit); });

  std::vector<fs::path> nodes;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(root / "sys/bus/pci/devices" / pci_address / "drm", absent)) {
    nodes.push_back("/dev/dri" / entry.path().filename());
  }
  std::ifstream nvidia(root / "proc/driver/nvidia/gpus" / pci_address / "information");
  for (std::string word; nvidia >> word;) {
    if (word == "Minor:" && nvidia >> word) {
      nodes.emplace_back("/dev/nvidia" + word);
    }
  }
  return nodes;
}

}  // namespace tandem::daemon
