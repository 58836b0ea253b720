// Times one workload on one runtime. Prints the median milliseconds, the checksum, and the milliseconds from preparing
// the kernels to the end of the first run; or nothing, if the workload is not written for this API.
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "workloads.hpp"

namespace bench {
namespace {

constexpr double warm_up_ms = 400;
constexpr double timed_ms = 400;
constexpr std::size_t min_runs = 3;

void measure(Runtime& runtime, const Suite& suite, const Workload& workload) {
  Setup setup(runtime, suite.file);
  const Trial trial = workload.set_up(setup);
  const auto time = [&](const std::function<void()>& run) {
    return milliseconds_of([&] {
      run();
      runtime.finish();
    });
  };
  const double first = setup.preparing_ms() + time(trial.run);
  const double checksum = trial.checksum();
  const auto median_for = [&](const std::function<void()>& run, double milliseconds, std::size_t runs) {
    std::vector<double> times;
    while (milliseconds > 0 || times.size() < runs) {
      milliseconds -= times.emplace_back(time(run));
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  };
  const auto warm_median = [&](const std::function<void()>& run) {
    median_for(run, warm_up_ms, 1);
    return median_for(run, timed_ms, min_runs);
  };
  double best = warm_median(trial.run);
  if (trial.other_way) {
    const double before = trial.checksum();
    best = std::min(best, warm_median(trial.other_way));
    if (trial.checksum() != before) {
      throw std::runtime_error("the two ways of running the workload give different results");
    }
  }
  std::printf("%.6g %.9g %.6g\n", best / trial.repeats, checksum, first);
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
