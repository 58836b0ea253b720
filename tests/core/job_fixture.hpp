// A job on a real daemon, reached by each of the ways there are.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <optional>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/server.hpp"
#include "tests/harness/daemon.hpp"

namespace tandem::client {

using Word = std::uint32_t;
using Words = std::vector<Word>;

enum class Route { shared_memory, forwarded_socket, tls };

inline std::string route_name(const testing::TestParamInfo<Route>& route) {
  return std::array{"SharedMemory", "ForwardedSocket", "Tls"}[static_cast<int>(route.param)];
}

inline const auto all_routes = testing::Values(Route::shared_memory, Route::forwarded_socket, Route::tls);

struct Site {
  explicit Site(Route route, const std::string& config = {}) : daemon({.config = config, .tls = route == Route::tls}) {
    if (route == Route::tls) {
      server.profile = read_profile(daemon.make_profile("tester"));
    } else {
      server.socket = daemon.server().substr(std::strlen("unix:"));
    }
    if (route == Route::forwarded_socket) {
      daemon.hide_handover_socket();
    }
  }

  test::Daemon daemon;
  Server server;
};

inline v1::ProgramSource opencl_source(const std::string& text) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content(text);
  return source;
}

inline Words counting(std::size_t count, Word first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

/// What `action` throws.
inline Error error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {v1::ERROR_CODE_UNSPECIFIED, "nothing was thrown"};
}

MATCHER_P2(IsError, code, text, "") {
  *result_listener << "with code " << v1::ErrorCode_Name(arg.code()) << " and message " << arg.what();
  return arg.code() == code && std::strstr(arg.what(), text) != nullptr;
}

class JobTest : public testing::TestWithParam<Route> {
 protected:
  /// The arguments of every test kernel.
  struct Arguments {
    Word* out;
    const Word* in;
    std::uint64_t addend;
  };

  void SetUp() override { open(shared_site().server); }
  void TearDown() override { close(); }

  /// One for all tests of a route that leave it as it is.
  static Site& shared_site() {
    static std::map<Route, Site> sites;
    return sites.try_emplace(GetParam(), GetParam()).first->second;
  }

  void open(const Server& server) {
    close();
    job.emplace(server, "job test");
    queue = job->make_queue({.in_order = true});
    in_order.queue = queue.get();
    program = job->build(opencl_source(R"(
      #define KERNEL(name) kernel void name(global uint* out, global const uint* in, ulong addend)
      KERNEL(advance) { size_t i = get_global_id(0); out[i] = in[i] * 3 + (uint)addend; }
      KERNEL(crash) { **(global volatile uint* global const*)in = 1; }
      __attribute__((reqd_work_group_size(4, 1, 1))) KERNEL(in_fours) { out[get_global_id(0)] = get_local_id(0); }
    )"));
    advance_kernel = job->kernel(program, "advance");
  }

  void close() {
    advance_kernel.reset();
    program.reset();
    job.reset();
  }

  Word* allocate(std::size_t count, v1::MemoryKind kind = v1::MEMORY_KIND_BUFFER) {
    return static_cast<Word*>(job->allocate(count * sizeof(Word), kind));
  }

  EventPtr copy(const Placement& placement, Word* destination, const Word* source, std::size_t count) {
    return job->copy(placement, {.destination = destination, .source = source, .row_bytes = count * sizeof(Word)});
  }

  EventPtr fill(const Placement& placement, Word* address, std::size_t count, Word value) {
    return job->fill(placement, address, count * sizeof(Word), std::as_bytes(std::span(&value, 1)));
  }

  static Launch launch_of(const Kernel& kernel, const Arguments& arguments, std::size_t count) {
    return {.kernel = &kernel, .arguments = std::as_bytes(std::span(&arguments, 1)), .global_size = {count, 1, 1}};
  }

  /// out = in * 3 + addend.
  EventPtr advance(const Placement& placement, const Arguments& arguments, std::size_t count) {
    return job->launch(placement, launch_of(*advance_kernel, arguments, count));
  }

  /// Waits, and gives ERROR_CODE_UNSPECIFIED for success.
  Error outcome(const EventPtr& event) {
    job->wait(*event);
    return event->failure().value_or(Error(v1::ERROR_CODE_UNSPECIFIED, "succeeded"));
  }

  void expect_success(const EventPtr& event) { EXPECT_STREQ(outcome(event).what(), "succeeded"); }

  /// Behind all that is in the in-order queue.
  Words read(const Word* address, std::size_t count) {
    Words words(count);
    expect_success(copy(in_order, words.data(), address, count));
    return words;
  }

  std::optional<Job> job;
  std::shared_ptr<Queue> queue;
  Placement in_order;
  std::shared_ptr<Program> program;
  std::shared_ptr<Kernel> advance_kernel;
};

}  // namespace tandem::client
