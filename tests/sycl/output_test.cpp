// What kernels say: stream, printf and assert.
#include <set>
#include <sstream>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

template <typename Action>
std::string printed_by(const Action& action) {
  testing::internal::CaptureStdout();
  action();
  return testing::internal::GetCapturedStdout();
}

TEST_P(OnDevice, AStreamFormatsEveryKindOfOperand) {
  const char* const word = upload<char>({'o', 'n', ' ', 'a', ' ', 'd', 'e', 'v', 'i', 'c', 'e', 0});
  const std::string text = printed_by([&] {
    queue.submit([&](sycl::handler& group) {
      const sycl::stream out(1024, 256, group);
      group.single_task([=] {
        const auto on_a_copy = [=] { out << sycl::hex << sycl::showbase << 255 << ' ' << -1 << ' '; };
        out << word << ' ' << true << ' ' << -7L << ' ' << std::uint8_t{200} << ' ' << sycl::half(0.5F) << sycl::endl;
        on_a_copy();
        out << sycl::oct << 8U << sycl::noshowbase << sycl::dec << sycl::showpos << 3 << sycl::noshowpos << sycl::endl;
        out << sycl::setprecision(2) << sycl::fixed << 3.14159 << ' ' << sycl::scientific << 1250.0F << ' '
            << sycl::hexfloat << 0.5 << sycl::defaultfloat << sycl::setw(5) << 0.333 << sycl::flush << 1 << '\n';
        out << sycl::int3(1, 2, 3) << sycl::id(4, 5) << sycl::range(6) << " and no flush";
      });
    });
    queue.wait_and_throw();
  });
  EXPECT_EQ(text,
            "on a device true -7 200 0.5\n0xff 0xffffffff 010+3\n3.14 1.25e+03 0x1p-1 0.331\n"
            "1, 2, 3{4, 5}{6} and no flush");
}

TEST_P(OnDevice, WorkItemsDoNotMixTheirLines) {
  std::istringstream text(printed_by([&] {
    queue.submit([&](sycl::handler& group) {
      const sycl::stream out(1 << 16, 64, group);
      group.parallel_for(sycl::nd_range<2>({4, 64}, {2, 32}), [=](sycl::nd_item<2> item) {
        out << "item " << item.get_global_linear_id();
        sycl::group_barrier(item.get_group());
        sycl::ext::oneapi::experimental::printf("%s %zu %.1f\n", "printf", item.get_global_linear_id(), sycl::half(2));
        out << " ends" << sycl::endl;
      });
    });
    queue.wait_and_throw();
  }));
  std::multiset<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    lines.insert(line);
  }
  std::multiset<std::string> expected;
  for (int i = 0; i < 256; ++i) {
    expected.insert({"item " + std::to_string(i) + " ends", "printf " + std::to_string(i) + " 2.0"});
  }
  EXPECT_EQ(lines, expected);
}

TEST_P(OnDevice, AFailedAssertionFailsItsKernelAndNothingElse) {
  const auto launch = [&](size_t limit) {
    int* const values = zeros<int>(128);
    queue.parallel_for(sycl::nd_range<1>(128, 64), [=](sycl::nd_item<1> item) {
      assert(item.get_global_id(0) != limit);
      sycl::group_barrier(item.get_group());
      values[item.get_global_id(0)] = 1;
    });
    return values;
  };
  launch(70);
  try {
    queue.wait_and_throw();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const sycl::exception& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "output_test.cpp:", error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "'item.get_global_id(0) != limit' failed in the work-item (0, 0, 70)",
                        error.what());
  }
  EXPECT_EQ(download(launch(128), 128), std::vector<int>(128, 1));
}

}  // namespace
}  // namespace tandem::test
