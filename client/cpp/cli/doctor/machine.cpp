#include "client/cpp/cli/doctor/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <regex>

#include "client/cpp/core/environment.hpp"
#include "support/slurm.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t amd_vendor_id = 0x1002;
constexpr std::uint64_t display_class = 0x03;
constexpr std::uint64_t accelerator_class = 0x12;

struct Chip {
  std::uint32_t first_id;
  std::uint32_t last_id;
  const char* name;
  const char* architecture;
};

/// For cards that KFD has not taken, and so does not describe.
constexpr auto chips = std::to_array<Chip>({
    {0x6600, 0x663f, "Oland", "gfx602"},      {0x6640, 0x665f, "Bonaire", "gfx704"},
    {0x66a0, 0x66af, "Vega 20", "gfx906"},    {0x6780, 0x679f, "Tahiti", "gfx600"},
    {0x67a0, 0x67bf, "Hawaii", "gfx701"},     {0x67c0, 0x67df, "Polaris 10", "gfx803"},
    {0x67e0, 0x67ff, "Polaris 11", "gfx803"}, {0x6800, 0x681f, "Pitcairn", "gfx601"},
    {0x6820, 0x683f, "Cape Verde", "gfx601"}, {0x6860, 0x687f, "Vega 10", "gfx900"},
    {0x6920, 0x6939, "Tonga", "gfx802"},      {0x694c, 0x694f, "Vega M", "gfx803"},
    {0x6980, 0x699f, "Polaris 12", "gfx803"}, {0x69a0, 0x69af, "Vega 12", "gfx904"},
    {0x6fdf, 0x6fdf, "Polaris 10", "gfx803"}, {0x7300, 0x730f, "Fiji", "gfx803"},
    {0x7310, 0x731f, "Navi 10", "gfx1010"},   {0x7340, 0x734f, "Navi 14", "gfx1012"},
    {0x7360, 0x7362, "Navi 12", "gfx1011"},   {0x7388, 0x7390, "Arcturus", "gfx908"},
    {0x73a0, 0x73bf, "Navi 21", "gfx1030"},   {0x73c0, 0x73df, "Navi 22", "gfx1031"},
    {0x73e0, 0x73ef, "Navi 23", "gfx1032"},   {0x73ff, 0x73ff, "Navi 23", "gfx1032"},
    {0x7408, 0x7410, "Aldebaran", "gfx90a"},  {0x7420, 0x743f, "Navi 24", "gfx1034"},
    {0x7448, 0x745f, "Navi 31", "gfx1100"},   {0x7470, 0x747f, "Navi 32", "gfx1101"},
    {0x7480, 0x748f, "Navi 33", "gfx1102"},   {0x74a0, 0x74a9, "Aqua Vanjaram", "gfx942"},
    {0x7550, 0x7551, "Navi 48", "gfx1201"},   {0x7590, 0x7590, "Navi 44", "gfx1200"},
});

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries);
  return entries;
}

/// 0 if it cannot be read.
std::uint64_t hexadecimal_in(const fs::path& file) {
  std::uint64_t value = 0;
  std::ifstream(file) >> std::hex >> value;
  return value;
}

/// The GPUs that KFD has taken, by PCI address, with their architectures if it names them.
std::map<std::string, std::string> kfd_gpus(const fs::path& root) {
  std::map<std::string, std::string> gpus;
  for (const fs::path& node : entries_of(root / "sys/class/kfd/kfd/topology/nodes")) {
    std::map<std::string, std::uint64_t> properties;
    std::ifstream file(node / "properties");
    for (std::string name; file >> name;) {
      file >> properties[name];
    }
    const std::uint64_t place = properties["location_id"];
    const std::uint64_t version = properties["gfx_target_version"];
    if (properties["simd_count"] > 0) {
      gpus[fmt::format("{:04x}:{:02x}:{:02x}.{:x}", properties["domain"], place >> 8, place >> 3 & 0x1f, place & 7)] =
          version == 0 ? "" : fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
    }
  }
  return gpus;
}

Card read_card(const fs::path& folder, const std::map<std::string, std::string>& in_kfd) {
  Card card;
  card.pci_address = folder.filename();
  card.device_id = hexadecimal_in(folder / "device");
  std::error_code unbound;
  card.kernel_driver = fs::read_symlink(folder / "driver", unbound).filename();
  for (const fs::path& node : entries_of(folder / "drm")) {
    if (node.filename().string().starts_with("renderD")) {
      card.render_node = "/dev/dri" / node.filename();
    }
  }
  if (const auto found = in_kfd.find(card.pci_address); found != in_kfd.end()) {
    card.in_kfd = true;
    card.architecture = found->second;
  }
  for (const Chip& chip : chips) {
    if (card.device_id >= chip.first_id && card.device_id <= chip.last_id) {
      card.chip = chip.name;
      card.architecture = card.architecture.empty() ? chip.architecture : card.architecture;
    }
  }
  return card;
}

void find_libraries(const fs::path& root, Machine& machine) {
  const std::regex hip_file(R"(libamdhip64\.so\.(\d{1,2})\.(\d{1,2})\..*)");
  for (const char* folder : {"usr/lib/x86_64-linux-gnu", "usr/lib64", "usr/lib", "usr/local/lib", "opt/rocm/lib"}) {
    for (const fs::path& file : entries_of(root / folder)) {
      const std::string name = file.filename();
      machine.has_rusticl = machine.has_rusticl || name == "libRusticlOpenCL.so.1";
      if (std::smatch parts; std::regex_match(name, parts, hip_file)) {
        machine.hip = std::max(machine.hip.value_or(HipVersion{}), {std::stoi(parts[1]), std::stoi(parts[2])});
      }
    }
  }
}

}  // namespace

Machine inspect_machine(const fs::path& root, const std::function<bool(const fs::path&)>& may_open) {
  Machine machine;
  const auto look_at = [&](const fs::path& node) {
    const fs::path file = root / node.relative_path();
    std::error_code hidden;
    machine.nodes[node] = !fs::exists(file, hidden) ? NodeAccess::missing
                          : may_open(file)          ? NodeAccess::granted
                                                    : NodeAccess::denied;
  };
  look_at("/dev/kfd");
  const auto in_kfd = kfd_gpus(root);
  for (const fs::path& folder : entries_of(root / "sys/bus/pci/devices")) {
    const std::uint64_t kind = hexadecimal_in(folder / "class") >> 16;
    if (hexadecimal_in(folder / "vendor") == amd_vendor_id && (kind == display_class || kind == accelerator_class)) {
      if (const Card& card = machine.cards.emplace_back(read_card(folder, in_kfd)); !card.render_node.empty()) {
        look_at(card.render_node);
      }
    }
  }
  find_libraries(root, machine);
  for (const char* variable : {"HSA_OVERRIDE_GFX_VERSION", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    // In a step, the lists of devices are Slurm's, and are heeded.
    const bool is_slurms = support::slurm::in_step() && std::string_view(variable).ends_with("_DEVICES");
    if (environment_variable(variable) && !is_slurms) {
      machine.overrides.emplace_back(variable);
    }
  }
  return machine;
}

}  // namespace tandem::client::cli
