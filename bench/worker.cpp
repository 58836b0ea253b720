// Times one workload on one runtime. Prints the median milliseconds, the checksum, and the milliseconds from preparing
// the kernels to the end of the first run; or nothing, if the workload is not written for this API.
#include <algorithm>
#include <cstdio>

#include "workloads.hpp"

namespace bench {
namespace {

constexpr double warm_up_ms = 400;
constexpr double timed_ms = 400;
constexpr std::size_t min_runs = 3;

void measure(Runtime& runtime, const Suite& suite, const Workload& workload) {
  Setup setup(runtime, suite.file);
  const Trial trial = workload.set_up(setup);
  const auto time_run = [&] {
    return milliseconds_of([&] {
      trial.run();
      runtime.finish();
    });
  };
  const double first = setup.preparing_ms() + time_run();
  const double checksum = trial.checksum();
  const auto times_for = [&](double milliseconds, std::size_t runs) {
    std::vector<double> times;
    while (milliseconds > 0 || times.size() < runs) {
      milliseconds -= times.emplace_back(time_run());
    }
    return times;
  };
  times_for(warm_up_ms, 1);
  std::vector<double> times = times_for(timed_ms, min_runs);
  std::sort(times.begin(), times.end());
  std::printf("%.6g %.9g %.6g\n", times[times.size() / 2] / trial.repeats, checksum, first);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (const bench::Suite& suite : bench::suites()) {
    for (const bench::Workload& workload : suite.workloads) {
      if (words.size() == 2 && workload.name == words[1]) {
        bench::measure(*bench::open_runtime(words[0] == "gpu"), suite, workload);
        return 0;
      }
    }
  }
  std::fprintf(stderr, "usage: %s cpu|gpu WORKLOAD\n", argv[0]);
  return 2;
} catch (const bench::NoSuchKernel&) {
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
