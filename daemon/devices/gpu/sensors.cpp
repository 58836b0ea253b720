#include "daemon/devices/gpu/sensors.hpp"

#include <dlfcn.h>

#include <fstream>
#include <vector>

namespace tandem::daemon::gpu {
namespace {

namespace fs = std::filesystem;

/// Any of the driver's files can be missing, or fail while the card sleeps or is being reset.
template <typename Value>
std::optional<Value> first_word(const fs::path& file) {
  Value value{};
  return std::ifstream(file) >> value ? std::optional(value) : std::nullopt;
}

/// None if it cannot be listed.
std::vector<fs::path> children(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

class AmdSensors final : public Sensors {
 public:
  explicit AmdSensors(fs::path folder) : folder_(std::move(folder)) {}

  Readings read() override {
    Readings readings;
    for (const fs::path& monitor : children(folder_ / "hwmon")) {
      if (const auto millidegrees = first_word<double>(monitor / "temp1_input")) {
        readings.celsius = *millidegrees / 1e3;
      }
      // A card has one or both, and the average is the steadier.
      for (const char* name : {"power1_input", "power1_average"}) {
        if (const auto microwatts = first_word<double>(monitor / name)) {
          readings.watts = *microwatts / 1e6;
        }
      }
    }
    return readings;
  }

 private:
  fs::path folder_;
};

class NvidiaSensors final : public Sensors {
 public:
  NvidiaSensors(const std::string& pci_address, const char* library)
      : library_(dlopen(library, RTLD_NOW | RTLD_LOCAL)) {
    found_ = library_ != nullptr && call("nvmlInit_v2") &&
             call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &card_);
  }

  Readings read() override {
    constexpr int the_chip = 0;
    Readings readings;
    if (unsigned degrees = 0; found_ && call("nvmlDeviceGetTemperature", card_, the_chip, &degrees)) {
      readings.celsius = degrees;
    }
    if (unsigned milliwatts = 0; found_ && call("nvmlDeviceGetPowerUsage", card_, &milliwatts)) {
      readings.watts = milliwatts / 1e3;
    }
    return readings;
  }

 private:
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function != nullptr && function(arguments...) == 0;
  }

  void* library_;
  void* card_ = nullptr;
  bool found_ = false;
};

}  // namespace

fs::path sysfs_folder(const std::string& pci_address) { return fs::path("/sys/bus/pci/devices") / pci_address; }

std::unique_ptr<Sensors> amd_sensors(fs::path card_folder) {
  return std::make_unique<AmdSensors>(std::move(card_folder));
}

std::unique_ptr<Sensors> nvidia_sensors(const std::string& pci_address, const char* library) {
  return std::make_unique<NvidiaSensors>(pci_address, library);
}

bool drives_display(const fs::path& card_folder) {
  for (const fs::path& card : children(card_folder / "drm")) {
    for (const fs::path& connector : children(card)) {
      if (first_word<std::string>(connector / "enabled") == "enabled") {
        return true;
      }
    }
  }
  return false;
}

}  // namespace tandem::daemon::gpu
