#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "client/cpp/cli/doctor/advice.hpp"
#include "client/cpp/cli/doctor/platform.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
namespace cli = client::cli;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// A card's PCI device id, and its version as KFD counts.
struct Model {
  int device_id;
  int kfd_version;
};
constexpr Model rx_5700_xt{0x731f, 100100};
constexpr Model firepro_s7150{0x6929, 80002};
constexpr Model firepro_s9150{0x67a0, 70001};
constexpr Model rx_580{0x67df, 80003};
constexpr Model mi210{0x740f, 90010};
constexpr Model mi300x{0x74a1, 90402};

class Doctor : public testing::Test {
 protected:
  void write(const fs::path& file, const std::string& content = {}) const {
    fs::create_directories((root_.path() / file).parent_path());
    std::ofstream(root_.path() / file) << content;
  }

  /// The Nth card is on bus N.
  void add(Model model, const std::string& driver = "amdgpu", bool in_kfd = true) {
    const fs::path card = fmt::format("sys/bus/pci/devices/0000:{:02x}:00.0", ++cards_);
    write(card / "vendor", "0x1002\n");
    write(card / "device", fmt::format("{:#06x}\n", model.device_id));
    write(card / "class", model.kfd_version == mi300x.kfd_version ? "0x120000\n" : "0x030000\n");
    const fs::path sound = fs::path(card).replace_extension("1");
    write(sound / "vendor", "0x1002\n");
    write(sound / "class", "0x040300\n");
    if (!driver.empty()) {
      fs::create_symlink("../../../bus/pci/drivers/" + driver, root_.path() / card / "driver");
    }
    if (driver == "amdgpu") {
      write(card / "drm" / fmt::format("renderD{}/dev", 127 + cards_));
      write(fmt::format("dev/dri/renderD{}", 127 + cards_));
      write("dev/kfd");
      write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 32\nsimd_count 0\nlocation_id 0\n");
    }
    if (driver == "amdgpu" && in_kfd) {
      write(fmt::format("sys/class/kfd/kfd/topology/nodes/{}/properties", cards_),
            fmt::format("cpu_cores_count 0\nsimd_count 80\ngfx_target_version {}\nlocation_id {}\ndomain 0\n",
                        model.kfd_version, cards_ << 8));
    }
  }

  void install_hip(const std::string& version) const { write("opt/rocm/lib/libamdhip64.so." + version + ".60200"); }
  void install_rusticl() const { write("usr/lib/x86_64-linux-gnu/libRusticlOpenCL.so.1"); }

  [[nodiscard]] cli::Advice advice(std::size_t card = 0, bool may_open = true) const {
    const cli::Machine machine = cli::inspect_machine(root_.path(), [&](const fs::path&) { return may_open; });
    EXPECT_EQ(machine.cards.size(), cards_);
    return cli::advise(machine.cards.at(card), machine);
  }

  /// Each with its commands.
  [[nodiscard]] std::vector<std::string> problems(std::size_t card = 0, bool may_open = true) const {
    std::vector<std::string> texts;
    for (const cli::Problem& problem : advice(card, may_open).problems) {
      texts.push_back(fmt::format("{} {}", problem.cause, fmt::join(problem.commands, " ")));
    }
    return texts;
  }

  [[nodiscard]] Outcome doctor(const Environment& environment, const std::string& flag = "--") const {
    return run({built("bin/tandem"), "doctor", "--root", root_.path(), flag}, environment);
  }

  TemporaryFolder root_;
  std::size_t cards_ = 0;
};

TEST_F(Doctor, ANaviCardNeedsOnlyHipAndAGroup) {
  add(rx_5700_xt);
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("apt install libamdhip64-5")));
  install_hip("6.2");
  EXPECT_EQ(advice().ready, "HIP 6.2");
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(problems(0, false),
              ElementsAre(AllOf(HasSubstr("renderD128"), HasSubstr("usermod")), HasSubstr("/dev/kfd")));
  fs::remove(root_.path() / "dev/kfd");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("--device /dev/kfd")));
}

TEST_F(Doctor, WithoutPcieAtomicsRusticlStillServes) {
  add(rx_5700_xt, "amdgpu", false);
  install_hip("5.7");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("PCIe atomics")));
  EXPECT_EQ(advice().ready, "");
  install_rusticl();
  EXPECT_EQ(advice().ready, "Mesa's Rusticl");
}

TEST_F(Doctor, TongaAndHawaiiGoThroughRusticl) {
  add(firepro_s7150, "amdgpu", false);
  add(firepro_s9150, "radeon");
  install_hip("6.2");
  EXPECT_EQ(advice(0).stacks, "Mesa's Rusticl");
  EXPECT_THAT(problems(0), ElementsAre(HasSubstr("mesa-opencl-icd")));
  EXPECT_THAT(problems(1), ElementsAre(HasSubstr("options amdgpu cik_support=1")));
  install_rusticl();
  EXPECT_EQ(advice(0).ready, "Mesa's Rusticl");
  EXPECT_EQ(advice(1).ready, "");
}

TEST_F(Doctor, InstinctCardsNeedAHipThatKnowsThem) {
  add(mi210);
  add(mi300x);
  install_hip("5.2");
  install_rusticl();
  EXPECT_EQ(advice(0).ready, "HIP 5.2");
  EXPECT_EQ(advice(1).ready, "");
  EXPECT_THAT(problems(1), ElementsAre(HasSubstr("HIP 5.2 is installed, and it needs HIP 6.0 to 7")));
}

TEST_F(Doctor, AnOldCardSpoilsHip7ForAll) {
  add(rx_580);
  add(mi210);
  install_hip("7.1");
  EXPECT_THAT(problems(0), ElementsAre(HasSubstr("needs HIP 5.2 to 6")));
  EXPECT_THAT(problems(1), ElementsAre(HasSubstr("leave_out = [\"0000:01:00.0\"]")));
}

TEST_F(Doctor, NamesAMissingOrWrongKernelDriver) {
  add(mi210, "");
  add({0x7fff, 0}, "vfio-pci");
  EXPECT_THAT(problems(0), ElementsAre(HasSubstr("modprobe amdgpu")));
  EXPECT_THAT(problems(1), ElementsAre(HasSubstr("the kernel driver vfio-pci has it")));
}

TEST(Platform, MustNotBeOlderThanTheMinimum) {
  const auto is_named = [](const char* text) { return testing::Field(&cli::Problem::cause, HasSubstr(text)); };
  EXPECT_THAT(cli::problems_of(cli::this_platform()), IsEmpty());
  EXPECT_THAT(cli::problems_of({"4.18.0-553.el8_10.x86_64", "2.28"}), IsEmpty());
  EXPECT_THAT(cli::problems_of({"4.17.0", "2.100"}), IsEmpty());
  EXPECT_THAT(cli::problems_of({"10.0", "3.0"}), IsEmpty());
  EXPECT_THAT(cli::problems_of({"4.9.337", "2.28"}), ElementsAre(is_named("Linux 4.17 or later")));
  EXPECT_THAT(cli::problems_of({"3.10.0-1160.el7.x86_64", "2.17"}),
              ElementsAre(is_named("has 3.10.0-1160.el7"), is_named("glibc 2.28 or later")));
}

TEST_F(Doctor, ReportsCardsOverridesAndTheServer) {
  const Daemon daemon;
  Environment environment = daemon.local_environment();
  environment["HSA_OVERRIDE_GFX_VERSION"] = "10.3.0";
  const Outcome healthy = doctor(environment);
  EXPECT_EQ(healthy.status, 0) << healthy.errors;
  EXPECT_THAT(healthy.output, AllOf(HasSubstr("no AMD GPU"), HasSubstr("unset HSA_OVERRIDE_GFX_VERSION")));

  add(rx_5700_xt);
  install_hip("6.2");
  const Outcome unlisted = doctor(environment);
  EXPECT_EQ(unlisted.status, 1);
  EXPECT_THAT(unlisted.output, AllOf(HasSubstr("AMD Navi 10 (1002:731f, gfx1010)"), HasSubstr("does not list it")));
}

TEST_F(Doctor, ExplainsAFailedConnection) {
  Daemon daemon({.tls = true});
  const Daemon stranger({.tls = true});
  const Environment remote = daemon.remote_environment("leaver");
  const auto expect = [&](const Environment& environment, const char* cause) {
    const Outcome outcome = doctor(environment, "--self-test");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.output, HasSubstr(cause));
  };
  expect(daemon.remote_environment("lost", stranger.tls_address()), "TLS fails");
  ASSERT_EQ(run({built("bin/tandem"), "user", "revoke", "leaver"}, daemon.local_environment()).status, 0);
  expect(remote, "turns this profile away");
  daemon.stop();
  expect(remote, "nothing listens on port");
  expect(daemon.local_environment(), "no daemon has made that socket");
  expect({{"TANDEM_SERVER", "nonsense"}}, "must be unix:PATH");
}

TEST_F(Doctor, SelfTestPassesOnEveryDevice) {
  const Daemon daemon({.config = "[devices]\ntest_devices = 1\n", .tls = true});
  const Outcome outcome = doctor(daemon.remote_environment(), "--self-test");
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("device 2: 21 passed, 0 failed"), Not(HasSubstr("Problem"))));
}

}  // namespace
}  // namespace tandem::test
