// The examples, as a remote user runs them.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <bit>

#include "support/files.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::test {
namespace {

using testing::HasSubstr;

class Examples : public testing::Test {
 protected:
  Outcome example(const std::string& name, std::vector<std::string> arguments = {}) {
    arguments.insert(arguments.begin(), {"env", "-C", folder.path(), built("examples/" + name)});
    return run(arguments, environment_);
  }

  void expect_refusal(const Outcome& outcome, const std::string& reason) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr(reason));
  }

  TemporaryFolder folder;

 private:
  Daemon daemon_{{.tls = true}};
  Environment environment_ = daemon_.remote_environment();
};

struct Picture {
  explicit Picture(const std::filesystem::path& file)
      : grey(stbi_load(file.c_str(), &width, &height, nullptr, 1), stbi_image_free) {}
  [[nodiscard]] int at(int x, int y) const { return grey.get()[y * width + x]; }

  int width = 0;
  int height = 0;
  std::shared_ptr<unsigned char> grey;
};

TEST_F(Examples, VectorAddAdds) { EXPECT_THAT(example("vector_add").output, testing::StartsWith("1.5 + 2 = 3.5 on ")); }

TEST_F(Examples, NbodyKeepsItsEnergy) {
  const Outcome outcome = example("nbody", {"301", "40"});
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  // A uniform cube of side 2 has a potential energy of -0.47; the velocities add 0.045, and softening about 0.01.
  EXPECT_NEAR(std::stod(outcome.output.substr(outcome.output.find("energy ") + 7)), -0.42, 0.03);
}

TEST_F(Examples, HeatEquationMatchesAPlainLoop) {
  constexpr size_t size = 37;
  std::vector<float> plate(size * size);
  std::fill_n(plate.begin(), size, 100);
  for (int step = 0; step < 25; ++step) {
    const std::vector<float> old = plate;
    for (size_t i = size; i < size * (size - 1); ++i) {
      if (i % size != 0 && i % size != size - 1) {
        const float heat = old[i] / 2 + ((old[i - size] + old[i + size]) + (old[i - 1] + old[i + 1])) / 8;
        plate[i] = heat < 0x1p-64F ? 0 : heat;
      }
    }
  }
  std::uint64_t checksum = 0;
  for (size_t i = 0; i < plate.size(); ++i) {
    checksum += std::bit_cast<std::uint32_t>(plate[i]) * (i + 1);
  }
  EXPECT_THAT(example("heat_equation", {"37", "25"}).output, HasSubstr(fmt::format("checksum {:016x}", checksum)));
  expect_refusal(example("heat_equation", {"-3"}), "'-3' is not a whole number");
}

TEST_F(Examples, ConjugateGradientsFindTheKnownSolution) {
  const Outcome outcome = example("conjugate_gradients", {"45"});
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const auto number_after = [&](const std::string& label) {
    return std::stod(outcome.output.substr(outcome.output.find(label) + label.size()));
  };
  EXPECT_LT(number_after("largest error "), 1e-7);
  // The condition number is about 860, for which the method needs at most 400 steps, and steepest descent thousands.
  EXPECT_LT(number_after("unknowns, "), 400);
  expect_refusal(example("conjugate_gradients", {"45", "10"}), "no convergence in 10 iterations");
}

void expect_tally(const Outcome& cascade, const std::string& tally) {
  for (const std::string way : {"events ", "stream ", "pipes  "}) {
    EXPECT_THAT(cascade.output, HasSubstr(way + tally)) << cascade.errors;
  }
}

TEST_F(Examples, TheCascadeFindsThePrimesInAllThreeWays) {
  expect_tally(example("cascade", {"1000000"}), "78498 primes up to 1000000, with the sum 37550402023");
  expect_tally(example("cascade", {"61"}), "18 primes up to 61, with the sum 501");
}

TEST(ExamplesOnTwoDevices, TheCascadeFindsThePrimesThoughItsReductionsAreSplit) {
  const Daemon daemon({.config = "[devices]\ntest_devices = 1\n"});
  expect_tally(run({built("examples/cascade"), "2000000"}, daemon.local_environment()),
               "148933 primes up to 2000000, with the sum 142913828922");
}

TEST_F(Examples, ImagePipelineDrawsItsOwnPictureAndReportsEachStage) {
  const Outcome outcome = example("image_pipeline");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output, testing::ContainsRegex("\nedges +[0-9]+\\.[0-9]+  [^ \n]"));
  const Picture picture(folder.path() / "cartoon.png");
  ASSERT_EQ(picture.width, 1600);
  EXPECT_GT(picture.at(800, 5), 100);
}

TEST_F(Examples, ImagePipelineInksTheEdgesOfAJpeg) {
  constexpr int width = 45;
  constexpr int height = 21;
  std::vector<unsigned char> halves(width * height);
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i] = i % width < 24 ? 128 : 255;
  }
  const auto input = folder.path() / "two halves.jpg";
  stbi_write_jpg(input.c_str(), width, height, 1, halves.data(), 100);
  ASSERT_EQ(example("image_pipeline", {input}).errors, "");
  const Picture picture(folder.path() / "two halves-cartoon.png");
  ASSERT_EQ(picture.height, height);
  EXPECT_NEAR(picture.at(5, 10), 128, 3);
  EXPECT_LT(picture.at(24, 10), 40);
  EXPECT_NEAR(picture.at(40, 10), 255, 3);

  const std::string before = support::read_file(input);
  std::filesystem::create_symlink(input, folder.path() / "link.png");
  expect_refusal(example("image_pipeline", {input, "link.png"}), "would overwrite the input");
  EXPECT_EQ(support::read_file(input), before);
  expect_refusal(example("image_pipeline", {input, "out.gif"}), ".png or .jpg");
  expect_refusal(example("image_pipeline", {input, "absent/out.png"}), "cannot write absent/out.png");
  expect_refusal(example("image_pipeline", {"absent.png"}), "absent.png is not a file");
  expect_refusal(example("image_pipeline", {folder.write("text.png", "words")}), "as a PNG or JPEG");
}

}  // namespace
}  // namespace tandem::test
