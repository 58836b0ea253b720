// Random commands over overlapping ranges must give what running them one by one gives.
#include <random>

#include "tests/core/job_fixture.hpp"

namespace tandem::client {
namespace {

constexpr std::size_t array_words = 40'000;
constexpr std::size_t job_arrays = 3;
constexpr std::size_t all_arrays = job_arrays + 2;

class RandomGraph : public JobTest {
 protected:
  /// A run of words in one array, where the commands see it and where the model does.
  struct Run {
    std::size_t array;
    Word* real;
    Word* model;
  };

  void start(std::uint64_t seed) {
    random_.seed(seed);
    for (std::size_t array = 0; array < all_arrays; ++array) {
      model_[array] = host_[array] = counting(array_words, array << 20);
      real_[array] = host_[array].data();
      if (array < job_arrays) {
        real_[array] = allocate(array_words, array == 0 ? v1::MEMORY_KIND_DEVICE : v1::MEMORY_KIND_BUFFER);
        expect_success(copy({}, real_[array], host_[array].data(), array_words));
      }
    }
  }

  void add_command() {
    const std::size_t count = pick(3) == 0 ? 1 + pick(array_words) : 1 + pick(100);
    const Word value = random_();
    switch (pick(5)) {
      case 0: {
        const Run out = pick_run(0, job_arrays, count);
        std::fill_n(out.model, count, value);
        submit(out, out, count, [&](const Placement& place) { return fill(place, out.real, count, value); });
        break;
      }
      case 1: {
        const Run in = pick_run(0, job_arrays, count);
        Run out = pick_run(0, job_arrays, count);
        out = out.array == in.array ? in : out;
        std::transform(in.model, in.model + count, out.model, [&](Word word) { return word * 3 + value; });
        submit(out, in, count,
               [&](const Placement& place) { return advance(place, {out.real, in.real, value}, count); });
        break;
      }
      case 2: {
        const Run out = pick_run(job_arrays, all_arrays, count);
        const auto scramble = [=](Word* words) { std::for_each_n(words, count, [=](Word& word) { word ^= value; }); };
        scramble(out.model);
        submit(out, out, count,
               [&](const Placement& place) { return job->host_task(place, [=] { scramble(out.real); }); });
        break;
      }
      default: {
        const Run in = pick_run(0, all_arrays, count);
        const Run out = pick_run(0, all_arrays, count);
        if (in.array != out.array) {
          std::copy_n(in.model, count, out.model);
          submit(out, in, count, [&](const Placement& place) { return copy(place, out.real, in.real, count); });
        }
      }
    }
  }

  void finish_and_compare() {
    job->wait(*unordered_);
    EXPECT_TRUE(job->take_failures(*unordered_).empty());
    for (std::size_t array = 0; array < all_arrays; ++array) {
      EXPECT_TRUE(read(real_[array], array_words) == model_[array]) << "array " << array;
      if (array < job_arrays) {
        job->release(real_[array]);
      }
    }
  }

  std::shared_ptr<Queue> unordered_;

 private:
  std::size_t pick(std::size_t choices) { return random_() % choices; }

  Run pick_run(std::size_t first_array, std::size_t end_array, std::size_t count) {
    const std::size_t array = first_array + pick(end_array - first_array);
    // Short runs crowd at the start, so that they meet.
    const std::size_t offset = pick(std::min(array_words - count + 1, 4 * count + 50));
    return {array, real_[array] + offset, model_[array].data() + offset};
  }

  /// Orders the command by accesses in the job's arrays, and by events in the client's.
  void submit(const Run& out, const Run& in, std::size_t count, const std::function<EventPtr(const Placement&)>& send) {
    std::vector<Access> accesses;
    std::vector<EventPtr> after;
    for (const auto& [run, mode] : {std::pair(in, v1::ACCESS_MODE_READ), std::pair(out, v1::ACCESS_MODE_READ_WRITE)}) {
      if (run.array < job_arrays) {
        accesses.push_back({run.real, count * sizeof(Word), mode});
      } else {
        after.push_back(last_use_[run.array]);
      }
    }
    const EventPtr event = send({.queue = unordered_.get(), .after = after, .accesses = accesses});
    last_use_[in.array] = last_use_[out.array] = event;
    if (pick(12) == 0) {
      job->wait(*event);
    }
  }

  std::mt19937_64 random_;
  std::array<Words, all_arrays> model_;
  std::array<Words, all_arrays> host_;
  std::array<Word*, all_arrays> real_{};
  std::array<EventPtr, all_arrays> last_use_;
};
INSTANTIATE_TEST_SUITE_P(, RandomGraph, all_routes, route_name);

TEST_P(RandomGraph, MatchesTheSerialModel) {
  unordered_ = job->make_queue({});
  for (std::uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    start(seed);
    for (int command = 0; command < 200; ++command) {
      add_command();
    }
    finish_and_compare();
  }
}

}  // namespace
}  // namespace tandem::client
