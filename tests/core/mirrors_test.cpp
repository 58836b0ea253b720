// Mirrored memory must behave as if the client and every device shared the same bytes.
#include <random>
#include <thread>

#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/graph.hpp"
#include "tests/core/job_fixture.hpp"

namespace tandem::client {
namespace {

using Byte = std::uint8_t;
using Bytes = std::vector<Byte>;

/// Each of this many threads owns every so-manieth byte of each array.
constexpr std::size_t owners = 3;
/// The client volunteers the changes in the first; it must be asked for those in the second.
constexpr std::array<std::size_t, 2> array_bytes{owners * 1000, owners * 300'000};

constexpr const char* source = R"(
  #define KERNEL(name, type) kernel void name(global type* out, global const uchar* in, ulong addend)
  KERNEL(stir, uchar) { size_t i = 3 * get_global_id(0); out[i] = in[i] * 5 + addend; }
  KERNEL(stir_through_table, ulong) { size_t i = 3 * get_global_id(0); ((global uchar*)*out)[i] = in[i] * 5 + addend; }
)";

class Mirrored : public JobTest {
 protected:
  void SetUp() override { open(server()); }

  /// The forwarded route has no test devices, so that both kinds of executor are met.
  static const Server& server() {
    static std::map<Route, Site> sites;
    return GetParam() == Route::forwarded_socket
               ? shared_site().server
               : sites.try_emplace(GetParam(), GetParam(), "[devices]\ntest_devices = 2\n").first->second.server;
  }

  template <typename Element>
  Element* mirrored(std::size_t count) {
    return static_cast<Element*>(job->allocate(count * sizeof(Element), v1::MEMORY_KIND_MIRRORED));
  }

  /// The bytes of data that the job has taken from and given to its client.
  std::pair<std::uint64_t, std::uint64_t> traffic() {
    const v1::ListJobsResponse listing = Connection(server()).list_jobs();
    for (const v1::JobInfo& info : listing.jobs()) {
      if (info.job() == job->id()) {
        return {info.uploaded_bytes(), info.downloaded_bytes()};
      }
    }
    throw std::runtime_error("the job is not listed");
  }

  class Owner;
};
INSTANTIATE_TEST_SUITE_P(, Mirrored, all_routes, route_name);

/// Changes its bytes of the arrays in every way there is, and the same bytes of a model straight away.
class Mirrored::Owner {
 public:
  struct Arrays {
    std::array<Byte*, 2> real;
    std::array<Bytes, 2> model;
  };

  Owner(Job& job, const std::shared_ptr<Program>& program, Arrays& arrays, std::size_t index, std::uint64_t seed)
      : job_(job),
        stir_(job.kernel(program, "stir")),
        stir_through_table_(job.kernel(program, "stir_through_table")),
        arrays_(arrays),
        index_(index),
        random_(seed * owners + index) {}

  void work() {
    for (int step = 0; step < 40; ++step) {
      const auto device = static_cast<std::uint32_t>(pick(job_.node().devices_size()));
      const auto queue = job_.make_queue({.device = device});
      const std::array after{last_};
      take_step({.queue = queue.get(), .after = after}, device);
    }
    settle();
  }

 private:
  struct Run {
    Byte* real;
    Byte* model;
  };

  std::size_t pick(std::size_t choices) { return random_() % choices; }

  Run pick_run(std::size_t array, std::size_t count) {
    const std::size_t offset =
        index_ + owners * pick(std::min(array_bytes[array] / owners - count + 1, 4 * count + 50));
    return {arrays_.real[array] + offset, arrays_.model[array].data() + offset};
  }

  void take_step(const Placement& placement, std::uint32_t device) {
    const std::size_t array = pick(2);
    const bool in_place = pick(2) == 0;
    const std::size_t count =
        1 + pick(in_place && pick(2) == 0 ? array_bytes[array] / owners : array_bytes[0] / owners);
    const Run out = pick_run(array, count);
    const Run in = in_place ? out : pick_run(1 - array, count);
    const auto addend = static_cast<Byte>(random_());
    const auto stir = [=](Byte* to, const Byte* from) {
      for (std::size_t at = 0; at < owners * count; at += owners) {
        to[at] = from[at] * 5 + addend;
      }
    };
    Arguments arguments{reinterpret_cast<Word*>(out.real), reinterpret_cast<Word*>(in.real), addend};

    switch (pick(8)) {
      case 0:
        settle();
        stir(out.real, in.real);
        break;
      case 1:
        last_ = job_.host_task(placement, [=] { stir(out.real, in.real); });
        break;
      case 2: {
        // The kernel's turn comes only after the write, though it was submitted before.
        const Gate gate = job_.gate(placement);
        const std::array after{gate.closed};
        last_ = job_.launch({.queue = placement.queue, .after = after}, launch_of(*stir_, arguments, count));
        job_.wait(*gate.opened);
        stir(out.real, in.real);
        stir(out.model, in.model);
        job_.close_gate(gate);
        break;
      }
      case 3: {
        auto** const table = static_cast<Byte**>(job_.allocate(sizeof(Byte*), v1::MEMORY_KIND_MIRRORED));
        EXPECT_EQ(std::exchange(*table, out.real), nullptr);
        arguments.out = reinterpret_cast<Word*>(table);
        last_ = job_.launch(placement, launch_of(*stir_through_table_, arguments, count));
        job_.release(static_cast<void*>(table));
        break;
      }
      case 4: {
        v1::Graph content;
        *content.add_nodes() = Recorder(job_, device).launch(launch_of(*stir_, arguments, count));
        content.mutable_nodes(0)->set_id(1);
        Graph graph(job_);
        graph.define(content);
        last_ = job_.replay(placement, graph);
        break;
      }
      default:
        last_ = job_.launch(placement, launch_of(*stir_, arguments, count));
    }
    stir(out.model, in.model);
  }

  void settle() {
    if (last_) {
      job_.wait(*last_);
      ASSERT_FALSE(last_->failure()) << last_->failure()->what();
    }
    for (std::size_t array = 0; array < 2; ++array) {
      const Byte* const real = arrays_.real[array];
      const Byte* const model = arrays_.model[array].data();
      for (std::size_t at = index_, end = array_bytes[array]; at < end; at += owners) {
        if (real[at] != model[at]) {
          FAIL() << "byte " << at << " of array " << array << " is " << +real[at] << ", not " << +model[at];
        }
      }
    }
  }

  Job& job_;
  const std::shared_ptr<Kernel> stir_;
  const std::shared_ptr<Kernel> stir_through_table_;
  Arrays& arrays_;
  const std::size_t index_;
  std::mt19937_64 random_;
  EventPtr last_;
};

TEST_P(Mirrored, ThreadsThatOwnAlternateBytesGetWhatAModelGets) {
  const auto stirring = job->build(opencl_source(source));
  const std::uint64_t seeds = std::stoull(environment_variable("TANDEM_SEEDS").value_or("3"));
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Owner::Arrays arrays{{mirrored<Byte>(array_bytes[0]), mirrored<Byte>(array_bytes[1])},
                         {Bytes(array_bytes[0]), Bytes(array_bytes[1])}};
    std::vector<std::jthread> threads;
    threads.reserve(owners);
    for (std::size_t index = 0; index < owners; ++index) {
      threads.emplace_back([&, index] { Owner(*job, stirring, arrays, index, seed).work(); });
    }
    threads.clear();
    for (std::size_t array = 0; array < 2; ++array) {
      Bytes on_server(array_bytes[array]);
      expect_success(job->copy(
          {}, {.destination = on_server.data(), .source = arrays.real[array], .row_bytes = on_server.size()}));
      EXPECT_TRUE(on_server == arrays.model[array]);
      job->release(arrays.real[array]);
    }
  }
}

TEST_P(Mirrored, OnlyChangesTravel) {
  constexpr std::size_t count = 4 << 20;
  Word* const in = mirrored<Word>(count);
  Word* const out = mirrored<Word>(count);
  const auto last_device = job->make_queue({.device = static_cast<std::uint32_t>(job->node().devices_size() - 1)});
  for (Word round = 1; round <= 3; ++round) {
    in[round * 1'000'000] = round;
    expect_success(advance({.queue = last_device.get()}, {out, in, 0}, count));
    EXPECT_EQ(out[round * 1'000'000], 3 * round);
  }
  EXPECT_EQ(std::count(out, out + count, 0), count - 3);
  EXPECT_THAT(traffic(), testing::Pair(3, 3));
}

TEST_P(Mirrored, ARunOfKernelsHasItsResultsSentOnce) {
  constexpr std::size_t count = 1 << 20;
  Word* const data = mirrored<Word>(count);
  expect_success(advance(in_order, {data, data, 0}, count));
  const Gate gate = job->gate(in_order);
  Word expected = 0;
  for (int round = 0; round < 40; ++round) {
    advance(in_order, {data, data, 1}, count);
    expected = expected * 3 + 1;
  }
  job->close_gate(gate);
  job->wait(*queue);
  EXPECT_EQ(std::count(data, data + count, expected), count);
  // A slow machine may run out of patience a few times.
  EXPECT_LT(traffic().second, 20 * count * sizeof(Word));
}

TEST_P(Mirrored, AWriteOfTheValueThatTheServerHadIsNotLost) {
  // The copy's chunks fill the upload lane while it waits for the client's changes.
  constexpr std::size_t count = 5'000'000;
  Word* const data = mirrored<Word>(count);
  const Words zeros(count);
  data[count - 1] = 7;
  expect_success(copy(in_order, data, zeros.data(), count));
  EXPECT_EQ(data[count - 1], 0);
  data[1] = 7;
  expect_success(fill(in_order, data, 2, 0));
  EXPECT_EQ(data[1], 0);

  expect_success(fill(in_order, data, 2, 9));
  data[1] = 0;
  EXPECT_THAT(read(data, 2), testing::ElementsAre(9, 0));
}

TEST_P(Mirrored, WorkStartsAndEndsWithoutAWait) {
  constexpr std::size_t count = 500'000;
  Word* const data = mirrored<Word>(count);
  data[count - 1] = 2;
  const EventPtr event = advance(in_order, {data, data, 1}, count);
  while (!event->ended()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(data[count - 1], 7);
}

TEST_P(Mirrored, ItTakesTwiceItsSizeFromTheCredit) {
  EXPECT_THAT(error_of([&] { mirrored<Byte>(job->memory_credit() / 2 + 4096); }),
              IsError(v1::ERROR_CODE_OUT_OF_MEMORY, "the job may hold"));
}

}  // namespace
}  // namespace tandem::client
