#include "client/cpp/cli/doctor/self_test.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <random>

#include "client/cpp/cli/doctor/checks.hpp"
#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/job.hpp"

namespace tandem::client::cli {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr std::size_t array_bytes = Check::items * sizeof(std::uint32_t);

class Tester {
 public:
  Tester(Job& job, const v1::Device& device)
      : job_(job), checks_(checks_for(device)), queue_(job.make_queue({.device = device.index(), .in_order = true})) {
    std::ranges::generate(input_, std::mt19937(1));
    std::ranges::generate(arrays_, [&] { return job.allocate(array_bytes, v1::MEMORY_KIND_DEVICE); });
    v1::ProgramSource source;
    source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
    source.add_options("-cl-std=CL2.0");
    source.set_content(source_of(checks_));
    program_ = job.build(std::move(source));
    if (!program_->built().succeeded()) {
      throw std::runtime_error("the kernels do not build: " + program_->built().log());
    }
  }

  void run(SelfTest& result) {
    for (std::size_t index = 0; index < checks_.size(); ++index) {
      try {
        compare(checks_[index], output_of(index));
        ++result.passed;
      } catch (const std::runtime_error& error) {
        result.failures.push_back(fmt::format("{}: {}", checks_[index].name, error.what()));
        if (const auto* lost = dynamic_cast<const Error*>(&error);
            lost != nullptr && lost->code() == v1::ERROR_CODE_CONNECTION) {
          return;
        }
      }
    }
  }

 private:
  Words output_of(std::size_t check) {
    const Placement in_turn{.queue = queue_.get()};
    for (void* array : arrays_) {
      job_.fill(in_turn, array, array_bytes, std::array<std::byte, 4>{});
    }
    job_.copy(in_turn, {.destination = arrays_[1], .source = input_.data(), .row_bytes = array_bytes});
    const auto kernel = job_.kernel(program_, fmt::format("check{}", check));
    job_.launch(in_turn, {.kernel = kernel.get(),
                          .arguments = std::as_bytes(std::span(arrays_)),
                          .global_size = {Check::items, 1, 1},
                          .group_size = {{Check::group, 1, 1}}});
    Words output(Check::items);
    job_.copy(in_turn, {.destination = output.data(), .source = arrays_[0], .row_bytes = array_bytes});
    job_.wait(*queue_);
    if (const std::vector<EventPtr> failures = job_.take_failures(*queue_); !failures.empty()) {
      throw Error(*failures.front()->failure());
    }
    return output;
  }

  void compare(const Check& check, const Words& output) const {
    for (std::uint32_t i = 0; i < Check::items; ++i) {
      const std::uint32_t expected = check.expected(input_, i, input_[i], input_[Check::items - 1 - i]);
      if (std::max(expected, output[i]) - std::min(expected, output[i]) > check.tolerance) {
        throw std::runtime_error(fmt::format("word {} is {:#010x}, and should be {:#010x}", i, output[i], expected));
      }
    }
  }

  Job& job_;
  const std::vector<Check> checks_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Program> program_;
  std::array<void*, 3> arrays_{};
  Words input_ = Words(Check::items);
};

}  // namespace

SelfTest run_self_test(const Server& server, const v1::Device& device, std::chrono::seconds patience) {
  const auto start = std::chrono::steady_clock::now();
  SelfTest result;
  try {
    Job job(server, "tandem doctor");
    std::future<void> testing = std::async(std::launch::async, [&] { Tester(job, device).run(result); });
    const bool overdue = testing.wait_for(patience) == std::future_status::timeout;
    if (overdue) {
      Connection(server).close_job(job.id());
    }
    testing.get();
    if (overdue) {
      result.failures.push_back(fmt::format("the test was cancelled after {} s", patience.count()));
    }
  } catch (const std::runtime_error& error) {
    result.failures.emplace_back(error.what());
  }
  result.time = std::chrono::steady_clock::now() - start;
  return result;
}

}  // namespace tandem::client::cli
