#include "daemon/devices/gpu/sensors.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "support/files.hpp"
#include "tests/harness/process.hpp"

namespace tandem::daemon::gpu {
namespace {

namespace fs = std::filesystem;

/// A card's folder in sysfs.
class Sysfs : public testing::Test {
 protected:
  void write(const fs::path& file, const char* content) const {
    fs::create_directories((card_ / file).parent_path());
    std::ofstream(card_ / file) << content;
  }

  const test::TemporaryFolder folder_;
  const fs::path card_ = folder_.path() / "card";
};

TEST_F(Sysfs, GivesDegreesAndWatts) {
  write("hwmon/hwmon3/temp1_input", "47500\n");
  write("hwmon/hwmon3/temp2_input", "60000\n");
  write("hwmon/hwmon3/power1_input", "33000000\n");
  const auto sensors = amd_sensors(card_);
  EXPECT_EQ(sensors->read().celsius, 47.5);
  EXPECT_EQ(sensors->read().watts, 33);
  write("hwmon/hwmon3/power1_average", "30500000\n");
  EXPECT_EQ(sensors->read().watts, 30.5);
}

TEST_F(Sysfs, LeavesOutWhatIsMissingOrUnreadable) {
  const auto sensors = amd_sensors(card_);
  EXPECT_EQ(sensors->read().celsius, std::nullopt);
  write("hwmon/hwmon0/temp1_input", "");
  write("hwmon/hwmon0/power1_average/unreadable", "1");
  EXPECT_EQ(sensors->read().celsius, std::nullopt);
  EXPECT_EQ(sensors->read().watts, std::nullopt);
}

TEST_F(Sysfs, TellsWhetherTheCardDrivesADisplay) {
  EXPECT_FALSE(drives_display(card_));
  write("drm/renderD128/dev", "226:128\n");
  write("drm/card1/card1-DP-1/enabled", "disabled\n");
  EXPECT_FALSE(drives_display(card_));
  write("drm/card1/card1-HDMI-A-1/enabled", "enabled\n");
  EXPECT_TRUE(drives_display(card_));
}

TEST(Nvml, GivesWhatItKnowsOfItsOwnCards) {
  const fs::path library = support::installation_root() / "tests" / "libnvml_stand_in.so";
  const Readings readings = nvidia_sensors("0000:17:00.0", library.c_str())->read();
  EXPECT_EQ(readings.celsius, 61);
  EXPECT_EQ(readings.watts, std::nullopt);
  EXPECT_EQ(nvidia_sensors("0000:18:00.0", library.c_str())->read().celsius, std::nullopt);
  EXPECT_EQ(nvidia_sensors("0000:17:00.0", "libabsent.so.1")->read().celsius, std::nullopt);
}

}  // namespace
}  // namespace tandem::daemon::gpu
