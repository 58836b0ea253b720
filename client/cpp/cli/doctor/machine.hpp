// What a machine's files tell of its AMD cards and their drivers. No driver is loaded for it.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tandem::client::cli {

struct Card {
  std::string pci_address;
  std::uint32_t device_id = 0;
  /// The chip, such as "Navi 10", and what kernels are compiled for, such as "gfx1010". Either may be unknown.
  std::string chip;
  std::string architecture;
  /// The kernel's driver that is bound to it, if any.
  std::string kernel_driver;
  /// Such as "/dev/dri/renderD128", if the driver made one.
  std::string render_node;
  /// Whether the kernel's compute interface, which HIP needs, has taken it.
  bool in_kfd = false;
};

struct HipVersion {
  int major = 0;
  int minor = 0;

  auto operator<=>(const HipVersion&) const = default;
};

enum class NodeAccess : std::uint8_t { missing, denied, granted };

struct Machine {
  std::vector<Card> cards;
  /// For /dev/kfd and each render node.
  std::map<std::string, NodeAccess> nodes;
  /// The one that the daemon would load by default.
  std::optional<HipVersion> hip;
  bool has_rusticl = false;
  /// Those variables of the environment that make ROCm see other GPUs than there are.
  std::vector<std::string> overrides;
};

/// `root` holds sys/, dev/, usr/ and opt/. `may_open` tells whether the user can read and write a file there.
Machine inspect_machine(const std::filesystem::path& root,
                        const std::function<bool(const std::filesystem::path&)>& may_open);

}  // namespace tandem::client::cli
