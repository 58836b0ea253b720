#include "client/cpp/cli/doctor/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "client/cpp/cli/administration.hpp"
#include "client/cpp/cli/doctor/connection_trouble.hpp"
#include "client/cpp/cli/doctor/platform.hpp"
#include "client/cpp/cli/doctor/self_test.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/progress.hpp"

namespace tandem::client::cli {
namespace {

constexpr std::chrono::seconds self_test_patience{50};

class Doctor {
 public:
  [[nodiscard]] std::size_t problems() const { return problems_; }

  void examine_platform() {
    const Platform platform = this_platform();
    fmt::print("Tandem {} on Linux {} with glibc {}\n", TANDEM_VERSION, platform.kernel, platform.glibc);
    for (const Problem& problem : problems_of(platform)) {
      report(problem);
    }
  }

  void examine_server() {
    std::optional<Server> chosen;
    try {
      chosen = choose_server();
      fmt::print("\nServer: {}\n", printable(chosen->description()));
      Administration administration;
      node_ = administration.connection().describe();
      status_ = administration.status();
      server_ = chosen;
    } catch (const std::runtime_error& error) {
      fmt::print("{}  {}\n", chosen ? "" : "\nServer: none\n", printable(error.what()));
      return report(chosen ? explain_failed_connection(*chosen, error.what())
                           : Problem{"that setting names no server"});
    }
    fmt::print("  Tandem {} serves you as {}.\n", printable(node_.tandem_version()), printable(node_.user()));
    for (const v1::Device& device : node_.devices()) {
      fmt::print("  Device {}: {}\n", device.index(), printable(describe(device)));
    }
    for (const std::string& note : status_.notes()) {
      fmt::print("  Note: {}\n", printable(note));
    }
    for (const v1::DeviceStatus& device : status_.devices()) {
      if (!device.out_of_service().empty()) {
        report({device.out_of_service(), {fmt::format("tandem node enable {}  # tests it again", device.index())}});
      }
    }
    if (!status_.draining().empty()) {
      report({"new jobs are refused: " + status_.draining(), {"tandem node resume"}});
    }
  }

  void examine_cards(const std::filesystem::path& root) {
    const Machine machine =
        inspect_machine(root, [](const auto& file) { return access(file.string().c_str(), R_OK | W_OK) == 0; });
    if (machine.cards.empty()) {
      fmt::print("\nThis machine has no AMD GPU. A client needs none.\n");
    }
    for (const Card& card : machine.cards) {
      examine_card(card, advise(card, machine));
    }
    for (const std::string& variable : machine.overrides) {
      fmt::print(
          "\nNote: {0} is set. Tandem needs no override and ignores it; other ROCm programs do not.\n    $ unset {0}\n",
          variable);
    }
  }

  /// Does nothing without a server.
  void test_devices() {
    std::vector<std::future<SelfTest>> tests;
    for (const v1::Device& device : node_.devices()) {
      tests.push_back(std::async(std::launch::async, run_self_test, *server_, device, self_test_patience));
    }
    for (std::size_t index = 0; index < tests.size(); ++index) {
      const SelfTest result = tests[index].get();
      fmt::print("{}Self-test of device {}: {} passed, {} failed, in {:.1f} s\n", index == 0 ? "\n" : "", index,
                 result.passed, result.failures.size(), result.time.count());
      for (const std::string& failure : result.failures) {
        report({failure});
      }
    }
  }

 private:
  static std::string describe(const v1::Device& device) {
    return fmt::format("{} ({}{} {}; {} units, {})", device.name(),
                       device.architecture().empty() ? "" : device.architecture() + "; ", device.driver(),
                       device.driver_version(), device.compute_units(), format_bytes(device.memory_bytes()));
  }

  void examine_card(const Card& card, const Advice& advice) {
    fmt::print("\nCard at {}: AMD {} (1002:{:04x}, {})\n  It can be driven by {}.\n", card.pci_address,
               card.chip.empty() ? "GPU" : card.chip, card.device_id,
               card.architecture.empty() ? "architecture unknown" : card.architecture, advice.stacks);
    // Whatever the files suggest, a daemon that has the card settles it.
    const bool is_local = server_ && !server_->profile;
    if (const auto listed = std::ranges::find(status_.devices(), card.pci_address, &v1::DeviceStatus::pci_address);
        is_local && listed != status_.devices().end()) {
      fmt::print("  It is the server's device {}.\n", listed->index());
      return;
    }
    if (!advice.ready.empty()) {
      fmt::print("  It is ready for {}.\n", advice.ready);
    }
    for (const Problem& problem : advice.problems) {
      advice.ready.empty() ? report(problem) : print("For HIP", problem);
    }
    if (!advice.ready.empty() && is_local) {
      report({"the server does not list it: its config leaves the card out, or it started before the card was ready",
              {"sudo systemctl restart tandemd"}});
    }
  }

  static void print(const char* label, const Problem& problem) {
    fmt::print("  {}: {}.\n", label, printable(problem.cause));
    for (const std::string& command : problem.commands) {
      fmt::print("    $ {}\n", printable(command));
    }
  }

  void report(const Problem& problem) {
    ++problems_;
    print("Problem", problem);
  }

  /// Set if it answers.
  std::optional<Server> server_;
  v1::NodeInfo node_;
  v1::NodeStatus status_;
  std::size_t problems_ = 0;
};

}  // namespace

void doctor(const DoctorOptions& options) {
  Doctor doctor;
  if constexpr (platform::hosts_daemons) {
    doctor.examine_platform();
    doctor.examine_server();
    doctor.examine_cards(options.root);
  } else {
    fmt::print("Tandem {}, a client only: this machine's cards are not examined\n", TANDEM_VERSION);
    doctor.examine_server();
  }
  if (options.self_test) {
    doctor.test_devices();
  }
  if (doctor.problems() > 0) {
    std::fflush(stdout);
    throw std::runtime_error(fmt::format("found {} problem{}", doctor.problems(), doctor.problems() == 1 ? "" : "s"));
  }
  fmt::print("\nNo problems found.\n");
}

}  // namespace tandem::client::cli
