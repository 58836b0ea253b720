// Counts and sums primes with a cascade of three tests, each dearer than the last and given only what that let through.
// The one cascade is built three ways: with events, as a stream of frames, and with pipes between its stages.
#include <chrono>
#include <cinttypes>
#include <sycl/ext/tandem/pipe.hpp>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace tandem = sycl::ext::tandem;
using Number = std::uint32_t;
using Numbers = std::vector<Number>;

constexpr size_t frame_size = size_t{1} << 16;

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  Tally operator+(const Tally& other) const { return {count + other.count, sum + other.sum}; }
};

// ---------------------------------------------------------------------------------------------------------- The tests

bool has_no_small_factor(Number n) {
  const auto spares = [n](Number prime) { return n == prime || n % prime != 0; };
  return n > 1 && spares(2) && spares(3) && spares(5) && spares(7) && spares(11) && spares(13);
}

/// Miller and Rabin's test, for n above 1.
bool is_strong_probable_prime(Number n, Number base) {
  if (n == base) {
    return true;
  }
  const Number twos = sycl::ctz(n - 1);
  std::uint64_t power = 1;
  std::uint64_t square = base % n;
  for (Number exponent = (n - 1) >> twos; exponent != 0; exponent /= 2) {
    power = exponent % 2 != 0 ? power * square % n : power;
    square = square * square % n;
  }
  bool passes = power == 1;
  for (Number round = 0; round < twos; ++round) {
    passes = passes || power == n - 1;
    power = power * power % n;
  }
  return passes;
}

bool passes_base_2(Number n) { return is_strong_probable_prime(n, 2); }

/// No composite number of 32 bits passes bases 2, 7 and 61.
bool passes_bases_7_and_61(Number n) { return is_strong_probable_prime(n, 7) && is_strong_probable_prime(n, 61); }

// --------------------------------------------------------------------------------------- With events, and as a stream

/// The stages for one frame. Each puts 0 in the place of a number that it rejects.
sycl::event submit_stages(sycl::queue& queue, const Number* frame, Number* sieved, Number* probable, Tally* tally,
                          const std::vector<sycl::event>& after) {
  const sycl::event first = queue.parallel_for(
      frame_size, after, [=](size_t i) { sieved[i] = has_no_small_factor(frame[i]) ? frame[i] : 0; });
  const sycl::event second = queue.parallel_for(
      frame_size, first, [=](size_t i) { probable[i] = sieved[i] != 0 && passes_base_2(sieved[i]) ? sieved[i] : 0; });
  const auto total =
      sycl::reduction(tally, Tally(), std::plus<>(), sycl::property::reduction::initialize_to_identity());
  return queue.parallel_for(sycl::range(frame_size), second, total, [=](size_t i, auto& primes) {
    if (probable[i] != 0 && passes_bases_7_and_61(probable[i])) {
      primes.combine({1, probable[i]});
    }
  });
}

/// There is one set of memory, so each frame waits for the one before.
Tally with_events(sycl::queue& queue, const Numbers& numbers) {
  const auto frame = examples::allocate<Number>(queue, frame_size);
  const auto sieved = examples::allocate<Number>(queue, frame_size);
  const auto probable = examples::allocate<Number>(queue, frame_size);
  const auto tally = examples::allocate<Tally>(queue, 1);
  std::vector<Tally> tallies(numbers.size() / frame_size);
  sycl::event previous;
  for (size_t index = 0; index < tallies.size(); ++index) {
    const sycl::event uploaded = queue.copy(&numbers[index * frame_size], frame.get(), frame_size, previous);
    const sycl::event tested = submit_stages(queue, frame.get(), sieved.get(), probable.get(), tally.get(), {uploaded});
    previous = queue.copy(tally.get(), &tallies[index], 1, tested);
  }
  queue.wait_and_throw();
  return std::reduce(tallies.begin(), tallies.end());
}

/// The same stages, recorded once. Several frames are in flight, each with its own memory.
Tally as_a_stream(sycl::queue& queue, const Numbers& numbers) {
  experimental::command_graph graph(queue);
  auto* const frame = tandem::temporary<Number>(graph, frame_size);
  auto* const tally = tandem::temporary<Tally>(graph, 1);
  graph.begin_recording(queue);
  submit_stages(queue, frame, tandem::temporary<Number>(graph, frame_size),
                tandem::temporary<Number>(graph, frame_size), tally, {});
  graph.end_recording();

  std::vector<Tally> tallies(numbers.size() / frame_size);
  tandem::frame_stream stream(queue, graph, {{frame, frame_size}}, {{tally, 1}});
  for (size_t index = 0; index < tallies.size(); ++index) {
    stream.push({&numbers[index * frame_size]}, {&tallies[index]});
  }
  queue.wait_and_throw();
  return std::reduce(tallies.begin(), tallies.end());
}

// --------------------------------------------------------------------------------------------------------- With pipes

/// How many numbers each stage takes in this round.
struct Flow {
  Number next;
  Number fresh;
  Number sieved;
  Number probable;
  bool goes_on;
  Tally tally;
};

/// No stage takes more than the pipe behind it has room for, so no write fails.
void record_round(sycl::queue& queue, const Number* numbers, Number total, const tandem::pipe<Number>& sieved,
                  const tandem::pipe<Number>& probable, Flow* flow) {
  queue.submit([&](sycl::handler& group) {
    const tandem::pipe_writer out(sieved, group);
    tandem::size_from(group, &flow->fresh);
    group.parallel_for(sieved.capacity(), [=](size_t i) {
      if (const Number n = numbers[flow->next + i]; has_no_small_factor(n)) {
        out.write(n);
      }
    });
  });
  queue.submit([&](sycl::handler& group) {
    const tandem::pipe_reader in(sieved, group);
    const tandem::pipe_writer out(probable, group);
    tandem::size_from(group, &flow->sieved);
    group.parallel_for(probable.capacity(), [=](size_t) {
      if (Number n = 0; in.read(n) && passes_base_2(n)) {
        out.write(n);
      }
    });
  });
  queue.submit([&](sycl::handler& group) { probable.measure(group, &flow->probable); });
  queue.submit([&](sycl::handler& group) {
    const tandem::pipe_reader in(probable, group);
    tandem::size_from(group, &flow->probable);
    group.parallel_for(probable.capacity(), [=](size_t) {
      using Counter = sycl::atomic_ref<std::uint64_t, sycl::memory_order::relaxed, sycl::memory_scope::device>;
      if (Number n = 0; in.read(n) && passes_bases_7_and_61(n)) {
        Counter(flow->tally.count) += 1;
        Counter(flow->tally.sum) += n;
      }
    });
  });
  queue.submit([&](sycl::handler& group) {
    const tandem::pipe_reader waiting(sieved, group);
    const auto room_behind = static_cast<Number>(probable.capacity());
    group.single_task([=] {
      flow->next += flow->fresh;
      flow->fresh = sycl::min(total - flow->next, waiting.capacity() - waiting.size());
      flow->sieved = sycl::min(waiting.size(), room_behind);
      flow->goes_on = flow->fresh > 0 || flow->sieved > 0;
    });
  });
}

/// Only the numbers that pass are handed on, so no work-item idles. The server runs rounds until the pipes are empty.
Tally with_pipes(sycl::queue& outer, const Numbers& numbers) {
  sycl::queue queue(outer.get_device(), examples::rethrow, sycl::property::queue::in_order());
  const auto all = examples::allocate<Number>(queue, numbers.size());
  const auto flow = examples::allocate<Flow>(queue, 1);
  const tandem::pipe<Number> sieved(frame_size);
  const tandem::pipe<Number> probable(frame_size / 8);

  const experimental::property::graph::assume_buffer_outlives_graph pipes_outlive_it;
  experimental::command_graph round(queue, {pipes_outlive_it});
  round.begin_recording(queue);
  record_round(queue, all.get(), static_cast<Number>(numbers.size()), sieved, probable, flow.get());
  round.end_recording();
  experimental::command_graph loop(queue, {pipes_outlive_it});
  loop.add([&](sycl::handler& group) { tandem::run_while(group, &flow.get()->goes_on, round); });

  Tally tally;
  queue.copy(numbers.data(), all.get(), numbers.size());
  queue.fill(flow.get(), Flow{0, 0, 0, 0, true, {}}, 1);
  queue.ext_oneapi_graph(loop.finalize());
  queue.copy(&flow.get()->tally, &tally, 1);
  queue.wait_and_throw();
  return tally;
}

void count_primes(const examples::Arguments& arguments) {
  const size_t limit = examples::number(arguments, 0, 10'000'000, 1, 1'000'000'000);
  // Zeros fill up the last frame.
  Numbers numbers((limit + frame_size - 1) / frame_size * frame_size);
  std::iota(numbers.data(), numbers.data() + limit, 1);

  sycl::queue queue(examples::rethrow);
  using Way = std::pair<const char*, Tally (*)(sycl::queue&, const Numbers&)>;
  for (const auto& [name, way] : {Way{"events", with_events}, Way{"stream", as_a_stream}, Way{"pipes", with_pipes}}) {
    const auto start = std::chrono::steady_clock::now();
    const Tally tally = way(queue, numbers);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%-6s %" PRIu64 " primes up to %zu, with the sum %" PRIu64 ", in %.3f s\n", name, tally.count, limit,
                tally.sum, elapsed.count());
  }
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "cascade [LIMIT]", 1, count_primes); }
