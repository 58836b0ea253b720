// What Linux and the vendors' management libraries tell of a GPU, without opening it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace tandem::daemon::gpu {

/// Each is absent if the card or its driver does not tell.
struct Readings {
  std::optional<double> celsius;
  std::optional<double> watts;
};

class Sensors {
 public:
  virtual ~Sensors() = default;
  virtual Readings read() = 0;
};

/// Where sysfs describes the card at a PCI address.
std::filesystem::path sysfs_folder(const std::string& pci_address);

std::unique_ptr<Sensors> amd_sensors(std::filesystem::path card_folder);
/// Through NVML. They tell nothing if `library` is absent or does not know the card.
std::unique_ptr<Sensors> nvidia_sensors(const std::string& pci_address, const char* library = "libnvidia-ml.so.1");

/// Whether a monitor is connected to the card and switched on.
bool drives_display(const std::filesystem::path& card_folder);

}  // namespace tandem::daemon::gpu
