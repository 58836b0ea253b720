#include "daemon/devices/variants.hpp"

#include <gtest/gtest.h>

namespace tandem::daemon {
namespace {

constexpr std::uint64_t millisecond = 1'000'000;

/// Stands for code by the promises that it was compiled with.
struct Promised : LoadedCode {
  kernels::Specialisation promises;
};

class ManualCompiler : public Compiler {
 public:
  void request(kernels::CompileRequest request, std::function<void(kernels::CompileResponse)> done) override {
    requests.push_back(std::move(request));
    unanswered_.push_back(std::move(done));
  }

  void answer(bool succeed = true) {
    for (; answered_ < requests.size(); ++answered_) {
      kernels::CompileResponse response;
      response.set_nanoseconds(nanoseconds);
      if (succeed) {
        response.mutable_code()->set_binary(requests[answered_].generate().specialisation().SerializeAsString());
      } else {
        response.set_failure("no luck");
      }
      std::exchange(unanswered_[answered_], nullptr)(response);
    }
  }

  std::vector<kernels::CompileRequest> requests;
  std::uint64_t nanoseconds = 0;

 private:
  std::vector<std::function<void(kernels::CompileResponse)>> unanswered_;
  std::size_t answered_ = 0;
};

kernels::Target target_with_cache() {
  kernels::Target target;
  target.set_kind(kernels::TARGET_KIND_X86_64);
  target.set_cache_bytes(1);
  return target;
}

/// A kernel of (out, in, width, step).
class VariantsTest : public testing::Test {
 protected:
  struct Arguments {
    std::uint64_t out = 0x1000;
    std::uint64_t in = 0x3000;
    std::uint32_t width = 640;
    std::uint32_t step = 0;
  };

  VariantsTest() {
    kernels::KernelFacts& facts = *kernel_->mutable_facts();
    facts.add_pointers()->set_writes(true);
    kernels::PointerArgument& in = *facts.add_pointers();
    in.set_offset(offsetof(Arguments, in));
    in.set_reads(true);
    for (const std::uint32_t offset : {offsetof(Arguments, width), offsetof(Arguments, step)}) {
      kernels::ScalarArgument& integer = *facts.add_integers();
      integer.set_offset(offset);
      integer.set_bytes(4);
    }
  }

  std::shared_ptr<Variant> choose() {
    KernelLaunch launch{kernel_,   {reinterpret_cast<const char*>(&arguments_), sizeof arguments_},
                        geometry_, {},
                        0,         {{0x1000, 0x100, 0}, {0x3000, 0x100, 0}}};
    launch.outputs_reused = outputs_reused_;
    return variants_.choose(launch);
  }

  /// The promises of the code that ran.
  kernels::Specialisation launch(std::uint64_t nanoseconds = millisecond) {
    const auto variant = choose();
    compiler_.answer();
    variant->times().record(1, nanoseconds);
    return static_cast<Promised*>(variant->code())->promises;
  }

  kernels::Specialisation warm_up() {
    for (int count = 0; count < 100; ++count) {
      launch();
    }
    return launch();
  }

  std::shared_ptr<kernels::PortableKernel> kernel_ = std::make_shared<kernels::PortableKernel>();
  Arguments arguments_;
  kernels::Geometry geometry_{.global_size = {640, 480, 1}};
  bool outputs_reused_ = false;
  ManualCompiler compiler_;
  Variants variants_{compiler_, target_with_cache(), [](const kernels::MachineCode& code) {
                       auto loaded = std::make_unique<Promised>();
                       loaded->promises.ParseFromString(code.binary());
                       return loaded;
                     }};
};

TEST_F(VariantsTest, LaunchesShareTheFirstCompilationAndWaitForIt) {
  const auto variant = choose();
  EXPECT_EQ(choose(), variant);
  bool told = false;
  variant->when_ready([&] { told = true; });
  EXPECT_FALSE(told);
  compiler_.answer();
  EXPECT_TRUE(told);

  ASSERT_EQ(compiler_.requests.size(), 1);
  EXPECT_FALSE(compiler_.requests[0].background());
  const kernels::Specialisation promises = launch();
  EXPECT_TRUE(promises.small_ids() && promises.distinct_pointers());
  EXPECT_EQ(promises.constants_size() + promises.global_size_size() + promises.group_size_size(), 0);
}

TEST_F(VariantsTest, AHotKernelGetsConstantsInTheBackground) {
  const kernels::Specialisation promises = warm_up();
  ASSERT_EQ(compiler_.requests.size(), 2);
  EXPECT_TRUE(compiler_.requests[1].background());
  EXPECT_EQ(promises.global_size(1), 480);
  EXPECT_EQ(promises.constants(0).value(), 640);
}

TEST_F(VariantsTest, AKernelThatIsSlowToCompileMustRunLongerFirst) {
  compiler_.nanoseconds = 80 * millisecond;
  EXPECT_EQ(warm_up().constants_size(), 0);
  EXPECT_EQ(compiler_.requests.size(), 1);
  EXPECT_EQ(warm_up().constants(0).value(), 640);
}

TEST_F(VariantsTest, NoPromiseIsEverBroken) {
  kernel_->mutable_facts()->set_observes_groups(true);
  warm_up();
  arguments_.width = 320;
  EXPECT_EQ(launch().constants_size(), 0);
  warm_up();
  geometry_.global_size[0] = 320;
  EXPECT_EQ(launch().global_size_size(), 0);
  geometry_.group_size[0] = 32;
  EXPECT_EQ(launch().group_size(0), 32);
  arguments_.in = arguments_.out + 0x100;
  EXPECT_FALSE(launch().distinct_pointers());
  geometry_.global_offset[1] = 1;
  EXPECT_FALSE(launch().small_ids());
}

TEST_F(VariantsTest, OutputsThatAreReadAgainNeverBypassTheCache) {
  warm_up();
  const auto streaming = choose();
  EXPECT_EQ(compiler_.requests.back().generate().target().cache_bytes(), 1);
  outputs_reused_ = true;
  EXPECT_NE(choose(), streaming);
  EXPECT_EQ(warm_up().global_size(1), 480);
  EXPECT_EQ(compiler_.requests.back().generate().target().cache_bytes(), 0);
  outputs_reused_ = false;
  EXPECT_EQ(choose(), streaming);
}

TEST_F(VariantsTest, ACounterIsLeftOutHoweverLongEachLaunchTakes) {
  for (arguments_.step = 0; arguments_.step < 100; ++arguments_.step) {
    launch(500 * millisecond);
  }
  const kernels::Specialisation promises = launch();
  ASSERT_EQ(promises.constants_size(), 1);
  EXPECT_EQ(promises.constants(0).value(), 640);
  EXPECT_EQ(compiler_.requests.size(), 2);
}

TEST_F(VariantsTest, ValuesThatChangeNowAndThenDoNotCompileForEver) {
  for (arguments_.step = 0; arguments_.step < 50; ++arguments_.step) {
    warm_up();
  }
  EXPECT_LE(compiler_.requests.size(), 9);
}

TEST_F(VariantsTest, OnlyAFailureOfTheFirstCompilationIsSeen) {
  launch(100 * millisecond);
  const auto basic = choose();
  compiler_.answer(false);
  EXPECT_EQ(compiler_.requests.size(), 2);
  EXPECT_EQ(choose(), basic);

  geometry_.global_offset[0] = 1;
  const auto failing = choose();
  compiler_.answer(false);
  EXPECT_EQ(failing->code(), nullptr);
  EXPECT_EQ(failing->failure(), "no luck");
}

TEST_F(VariantsTest, CodeIsDroppedAfterItsKernel) {
  const std::weak_ptr<Variant> variant = choose();
  compiler_.answer();
  for (int count = 0; count < 4; ++count) {
    kernel_ = std::make_shared<kernels::PortableKernel>(*kernel_);
    launch();
  }
  EXPECT_TRUE(variant.expired());
}

}  // namespace
}  // namespace tandem::daemon
