#include "client/cpp/cli/doctor/advice.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tandem::client::cli {
namespace {

constexpr int newest_hip = 7;

/// "gfx906" is of generation 9. 0 if unknown.
int generation_of(const Card& card) {
  const std::string& name = card.architecture;
  return name.size() < 6 ? 0 : std::stoi(name.substr(3, name.size() - 5));
}

bool predates_vega(const Card& card) { return generation_of(card) > 0 && generation_of(card) < 9; }

/// What the runtimes' own tables say, which is more than AMD supports.
struct Support {
  /// Nothing if no HIP is known to work.
  std::optional<HipVersion> first_hip = HipVersion{5, 2};
  int last_hip = newest_hip;
  /// Mesa does not drive the Instinct chips that lack graphics well enough to count on.
  bool rusticl = true;
  bool needs_pcie_atomics = true;
};

Support support_for(const Card& card) {
  const std::string& name = card.architecture;
  const int generation = generation_of(card);
  Support support;
  if (predates_vega(card)) {
    support.first_hip = name == "gfx803" ? support.first_hip : std::nullopt;
    support.last_hip = 6;
  } else if (generation >= 12) {
    support.first_hip = {6, 2};
  } else if (name.starts_with("gfx94") || name.starts_with("gfx95") || name.starts_with("gfx115")) {
    support.first_hip = {6, 0};
  } else if (generation == 11 || name == "gfx1036") {
    support.first_hip = {5, 3};
  }
  support.rusticl = generation != 9 || name < "gfx908" || name == "gfx909" || name == "gfx90c";
  support.needs_pcie_atomics = generation == 8 || generation >= 10;
  return support;
}

std::string hip_versions(const Support& support) {
  return fmt::format("HIP {}.{} to {}", support.first_hip->major, support.first_hip->minor, support.last_hip);
}

std::vector<Problem> kernel_problems(const Card& card) {
  if (card.kernel_driver == "amdgpu") {
    return {};
  }
  if (card.kernel_driver == "radeon" && predates_vega(card)) {
    const char* family = generation_of(card) == 6 ? "si" : "cik";
    return {{"the old kernel driver radeon has it, and compute needs amdgpu",
             {fmt::format("printf 'options radeon {0}_support=0\\noptions amdgpu {0}_support=1\\n' | sudo tee "
                          "/etc/modprobe.d/amdgpu.conf",
                          family),
              "sudo update-initramfs -u && sudo reboot"}}};
  }
  if (card.kernel_driver.empty()) {
    return {{"no kernel driver has it: amdgpu is not loaded, lacks its firmware, or is older than the card",
             {"sudo apt install firmware-amd-graphics", "sudo modprobe amdgpu", "sudo dmesg | grep amdgpu"}}};
  }
  return {
      {fmt::format("the kernel driver {} has it, and compute needs amdgpu", card.kernel_driver),
       {fmt::format("lspci -k -s {}", card.pci_address), "grep -r -e vfio -e amdgpu /etc/modprobe.d /proc/cmdline"}}};
}

void check_node(const std::string& node, const Machine& machine, std::vector<Problem>& problems) {
  const auto found = machine.nodes.find(node);
  if (found == machine.nodes.end()) {
    problems.push_back({"amdgpu made no render node for it", {"sudo dmesg | grep amdgpu"}});
  } else if (found->second == NodeAccess::missing) {
    problems.push_back(
        {node + " is missing: a container was not given it, or the kernel was built without it",
         {"docker run --device " + node + " ...", "grep -e HSA_AMD= -e DRM_AMDGPU= /boot/config-$(uname -r)"}});
  } else if (found->second == NodeAccess::denied) {
    problems.push_back({fmt::format("you may not open {}, which a daemon of your own needs", node),
                        {fmt::format("sudo usermod -aG $(stat -c %G {}) $USER  # then log in again", node)}});
  }
}

std::vector<Problem> hip_problems(const Card& card, const Support& support, const Machine& machine) {
  std::vector<Problem> problems;
  check_node(card.render_node, machine, problems);
  check_node("/dev/kfd", machine, problems);
  if (!card.in_kfd && machine.nodes.at("/dev/kfd") != NodeAccess::missing) {
    problems.push_back({support.needs_pcie_atomics
                            ? "the kernel keeps it from HIP, most likely because its slot lacks PCIe atomics: use one "
                              "that is wired to the processor, with no riser or virtual machine between"
                            : "the kernel keeps it from HIP, and its log says why",
                        {"sudo dmesg | grep kfd"}});
  }
  const bool debian_will_do = *support.first_hip <= HipVersion{5, 2};
  const std::string install = debian_will_do ? "sudo apt install libamdhip64-5"
                                             : "sudo apt install hip-runtime-amd  # from AMD's ROCm repository";
  if (!machine.hip) {
    problems.push_back({"HIP is not installed; nothing else of ROCm is needed", {install}});
  } else if (*machine.hip < *support.first_hip || machine.hip->major > support.last_hip) {
    problems.push_back({fmt::format("HIP {}.{} is installed, and it needs {}", machine.hip->major, machine.hip->minor,
                                    hip_versions(support)),
                        {install}});
  } else if (const auto old = std::ranges::find_if(machine.cards,
                                                   [](const Card& each) { return predates_vega(each) && each.in_kfd; });
             old != machine.cards.end() && machine.hip->major == 7 && machine.hip->minor <= 2) {
    problems.push_back(
        {fmt::format("HIP 7.0 to 7.2 finds no GPU at all beside a card as old as the one at {0}: use "
                     "HIP 6, or put leave_out = [\"{0}\"] under [devices] in the daemon's config",
                     old->pci_address)});
  }
  return problems;
}

std::vector<Problem> rusticl_problems(const Card& card, const Machine& machine) {
  std::vector<Problem> problems;
  check_node(card.render_node, machine, problems);
  if (!machine.has_rusticl) {
    problems.push_back({"Rusticl is not installed; it must be Mesa 23.1 or later, as in Debian 13 and Ubuntu 24.04",
                        {"sudo apt install mesa-opencl-icd"}});
  }
  return problems;
}

}  // namespace

Advice advise(const Card& card, const Machine& machine) {
  const Support support = support_for(card);
  Advice advice;
  advice.stacks =
      !support.first_hip ? "Mesa's Rusticl" : hip_versions(support) + (support.rusticl ? ", or Mesa's Rusticl" : "");
  advice.problems = kernel_problems(card);
  if (!advice.problems.empty()) {
    return advice;
  }
  const std::vector<Problem> for_rusticl = rusticl_problems(card, machine);
  advice.problems = support.first_hip ? hip_problems(card, support, machine) : for_rusticl;
  if (advice.problems.empty() && support.first_hip) {
    advice.ready = fmt::format("HIP {}.{}", machine.hip->major, machine.hip->minor);
  } else if (support.rusticl && for_rusticl.empty()) {
    advice.ready = "Mesa's Rusticl";
  }
  return advice;
}

}  // namespace tandem::client::cli
