// A cloud of stars under its own gravity: device USM on an in-order queue, with leapfrog steps.
//
// The total energy should hardly change, which the program checks.
#include <chrono>
#include <random>
#include <sycl/sycl.hpp>

#include "examples/arguments.hpp"

namespace {

constexpr float time_step = 0.002F;
/// Added to squared distances, so that close stars do not fling each other away.
constexpr float softening = 0.01F;

/// The stars have equal masses that sum to 1, and the gravitational constant is 1.
class Cloud {
 public:
  Cloud(sycl::queue& queue, size_t count)
      : queue_(queue), count_(count), positions_(scatter(1.0F, 1)), velocities_(scatter(0.3F, 2)) {}

  void step() {
    drift();
    queue_.parallel_for(count_,
                        [count = count_, positions = positions_.get(), velocities = velocities_.get()](size_t i) {
                          const sycl::float3 here = positions[i];
                          sycl::float3 pull(0);
                          for (size_t other = 0; other < count; ++other) {
                            const sycl::float3 apart = positions[other] - here;
                            const float nearness = sycl::rsqrt(sycl::dot(apart, apart) + softening);
                            pull += apart * (nearness * nearness * nearness);
                          }
                          velocities[i] += pull * (time_step / static_cast<float>(count));
                        });
    drift();
  }

  double energy() {
    sycl::buffer<double> total(1);
    queue_.submit([&](sycl::handler& group) {
      const auto sum =
          sycl::reduction(total, group, sycl::plus<>(), sycl::property::reduction::initialize_to_identity());
      group.parallel_for(
          count_, sum,
          [count = count_, positions = positions_.get(), velocities = velocities_.get()](size_t i, auto& energy) {
            float nearness = 0;
            for (size_t other = 0; other < count; ++other) {
              const sycl::float3 apart = positions[other] - positions[i];
              nearness += other == i ? 0 : sycl::rsqrt(sycl::dot(apart, apart) + softening);
            }
            const double mass = 1.0 / static_cast<double>(count);
            energy += mass * (sycl::dot(velocities[i], velocities[i]) - mass * nearness) / 2;
          });
    });
    queue_.wait_and_throw();
    return sycl::host_accessor(total, sycl::read_only)[0];
  }

 private:
  using Vectors = std::shared_ptr<sycl::float3>;

  /// Random vectors on the device, with each component between -reach and reach.
  Vectors scatter(float reach, unsigned seed) {
    Vectors memory = examples::allocate<sycl::float3>(queue_, count_);
    std::mt19937 engine(seed);
    std::uniform_real_distribution<float> component(-reach, reach);
    std::vector<sycl::float3> vectors(count_);
    for (sycl::float3& vector : vectors) {
      vector = {component(engine), component(engine), component(engine)};
    }
    queue_.copy(vectors.data(), memory.get(), count_).wait_and_throw();
    return memory;
  }

  void drift() {
    queue_.parallel_for(count_, [positions = positions_.get(), velocities = velocities_.get()](size_t i) {
      positions[i] += velocities[i] * (time_step / 2);
    });
  }

  sycl::queue& queue_;
  size_t count_;
  Vectors positions_;
  Vectors velocities_;
};

void simulate(const examples::Arguments& arguments) {
  const size_t stars = examples::number(arguments, 0, 8192, 2, 1 << 26);
  const size_t steps = examples::number(arguments, 1, 50, 1, 1'000'000'000);
  sycl::queue queue(examples::rethrow, sycl::property::queue::in_order());
  Cloud cloud(queue, stars);

  const double energy_before = cloud.energy();
  const auto start = std::chrono::steady_clock::now();
  for (size_t step = 0; step < steps; ++step) {
    cloud.step();
  }
  queue.wait_and_throw();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const double energy_after = cloud.energy();

  std::printf("%zu stars, %zu steps\nenergy %.6f before, %.6f after\n", stars, steps, energy_before, energy_after);
  std::fprintf(stderr, "%.3f s on %s: %.2f billion interactions a second\n", elapsed.count(),
               queue.get_device().get_info<sycl::info::device::name>().c_str(),
               1e-9 * stars * stars * steps / elapsed.count());
  if (!(std::abs(energy_after - energy_before) < 0.01 * std::abs(energy_before))) {
    throw std::runtime_error("the energy changed by more than 1%");
  }
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, "nbody [STARS [STEPS]]", 2, simulate); }
