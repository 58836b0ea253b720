// Workloads of several kernels, whose time depends on what a runtime does between them.
#include <deque>
#include <utility>

#include "workloads.hpp"

namespace bench {
namespace {

constexpr int side = 4096;
constexpr std::size_t pixels = std::size_t{side} * side;

/// The buffers between a workload's stages.
class Intermediates {
 public:
  Intermediates(Setup& setup, bool are_temporary) : setup_(setup), are_temporary_(are_temporary) {}

  Argument add(std::size_t floats) {
    if (!are_temporary_) {
      return setup_.zeros(floats);
    }
    return &temporaries_->emplace_back(setup_.runtime.allocate_temporary(floats * sizeof(float)),
                                       floats * sizeof(float));
  }

  /// Temporaries may be kept from run to run, or be made for each run and released before its wait. A runtime is
  /// timed at whichever it does better.
  Trial finish(Trial trial) const {
    if (are_temporary_) {
      trial.other_way = [&runtime = setup_.runtime, temporaries = temporaries_, run = trial.run] {
        for (Temporary& temporary : *temporaries) {
          temporary.handle =
              temporary.handle != nullptr ? temporary.handle : runtime.allocate_temporary(temporary.bytes);
        }
        run();
        for (Temporary& temporary : *temporaries) {
          runtime.release_temporary(std::exchange(temporary.handle, nullptr));
        }
      };
    }
    return trial;
  }

 private:
  Setup& setup_;
  bool are_temporary_;
  std::shared_ptr<std::deque<Temporary>> temporaries_ = std::make_shared<std::deque<Temporary>>();
};

template <bool WithTemporaries>
Trial chain(Setup& s) {
  Intermediates between(s, WithTemporaries);
  std::vector<KernelCall> calls;
  Argument input = s.random(pixels);
  for (int stage = 0; stage < 8; ++stage) {
    const Argument output = stage < 7 ? between.add(pixels) : s.zeros(pixels);
    calls.push_back({"scale_shift", {pixels}, {}, {output, input, 0.9F, 0.1F * static_cast<float>(stage)}});
    input = output;
  }
  return between.finish(s.trial(pixels, calls));
}

Trial in_place(Setup& s) {
  const Buffer data = s.random(pixels);
  std::vector<KernelCall> calls;
  calls.reserve(8);
  for (int stage = 0; stage < 8; ++stage) {
    calls.push_back({"scale_shift_in_place", {pixels}, {}, {data, 0.9F, 0.1F * static_cast<float>(stage)}});
  }
  return s.trial(pixels, calls);
}

template <bool WithTemporaries>
Trial edges(Setup& s) {
  Intermediates between(s, WithTemporaries);
  const std::vector<Argument> stage{s.random(pixels),    between.add(pixels), between.add(pixels),
                                    between.add(pixels), between.add(pixels), s.zeros(pixels)};
  return between.finish(s.trial(pixels, {{"scale_shift", {pixels}, {}, {stage[1], stage[0], 2.0F, 0.0F}},
                                         {"blur_rows", {side, side}, {}, {stage[2], stage[1], side}},
                                         {"blur_columns", {side, side}, {}, {stage[3], stage[2], side}},
                                         {"gradient", {side, side}, {}, {stage[4], stage[3], side}},
                                         {"threshold", {pixels}, {}, {stage[5], stage[4], 0.1F}}}));
}

Trial jacobi(Setup& s) {
  const std::vector grids{s.random(pixels), s.zeros(pixels)};
  std::vector<KernelCall> calls;
  calls.reserve(20);
  for (int step = 0; step < 20; ++step) {
    calls.push_back({"jacobi", {side, side}, {}, {grids[1 - (step % 2)], grids[step % 2], side}});
  }
  return s.trial(pixels, calls);
}

Trial conjugate_gradients(Setup& s) {
  constexpr int n = 3072;
  constexpr std::size_t cells = std::size_t{n} * n;
  constexpr int groups = cells / 256;
  const Buffer b = s.random(cells);
  const Buffer x = s.zeros(cells);
  const Buffer r = s.zeros(cells);
  const Buffer p = s.zeros(cells);
  const Buffer ap = s.zeros(cells);
  const Buffer partial = s.zeros(groups);
  const Buffer p_ap = s.zeros(1);
  const std::vector r_r{s.zeros(1), s.zeros(1)};
  std::vector<KernelCall> calls{{"assign_scaled", {cells}, {}, {x, b, 0.0F}},
                                {"assign_scaled", {cells}, {}, {r, b, 1.0F}},
                                {"assign_scaled", {cells}, {}, {p, b, 1.0F}}};
  const auto dot = [&](Buffer total, Buffer left, Buffer right) {
    calls.push_back({"dot_groups", {cells}, {256}, {partial, left, right}});
    calls.push_back({"sum_partials", {256}, {256}, {total, partial, groups}});
  };
  dot(r_r[0], r, r);
  for (int step = 0; step < 6; ++step) {
    const Buffer old = r_r[step % 2];
    const Buffer fresh = r_r[1 - (step % 2)];
    calls.push_back({"poisson", {n, n}, {}, {ap, p, n}});
    dot(p_ap, p, ap);
    calls.push_back({"add_multiple", {cells}, {}, {x, p, old, p_ap, 1.0F}});
    calls.push_back({"add_multiple", {cells}, {}, {r, ap, old, p_ap, -1.0F}});
    dot(fresh, r, r);
    calls.push_back({"next_direction", {cells}, {}, {p, r, fresh, old}});
  }
  Trial trial = s.trial(cells, calls);
  trial.checksum = s.sum_of(x, cells);
  return trial;
}

Trial wave(Setup& s) {
  constexpr int width = 3000;
  constexpr int height = 2500;
  constexpr std::size_t cells = std::size_t{width} * height;
  const std::vector<std::size_t> range{3008, 2512};
  const Buffer p = s.random(cells);
  const Buffer vx = s.zeros(cells);
  const Buffer vy = s.zeros(cells);
  const Buffer speed = s.random(cells);
  std::vector<KernelCall> calls;
  for (int step = 0; step < 10; ++step) {
    calls.push_back({"push_velocity", range, {16, 16}, {vx, vy, p, width, height, 0.3F}});
    calls.push_back({"push_pressure", range, {16, 16}, {p, vx, vy, speed, width, height, 0.3F}});
  }
  return s.trial(cells, calls);
}

Trial camera(Setup& s) {
  constexpr int width = 4000;
  constexpr int height = 3000;
  constexpr std::size_t count = std::size_t{width} * height;
  Intermediates between(s, true);
  const Argument linear = between.add(count);
  const Argument r = between.add(count);
  const Argument g = between.add(count);
  const Argument b = between.add(count);
  return between.finish(s.trial<std::uint8_t>(
      4 * count, {{"subtract_black", {count}, {}, {linear, s.random<std::uint16_t>(count, 4096), 64.0F}},
                  {"demosaic", {width, height}, {}, {r, g, b, linear, width, height}},
                  {"correct_colour", {count}, {}, {r, g, b}},
                  {"tone_map", {count}, {}, {r}},
                  {"tone_map", {count}, {}, {g}},
                  {"tone_map", {count}, {}, {b}},
                  {"sharpen", {width, height}, {}, {s.zeros(count), r, g, b, width, height}}}));
}

}  // namespace

std::vector<Suite> pipelines() {
  return {{"pipelines",
           "pipelines.cl",
           {{"chain", chain<true>},
            {"chain_kept", chain<false>},
            {"in_place", in_place},
            {"edges", edges<true>},
            {"edges_kept", edges<false>},
            {"jacobi", jacobi}}},
          {"graphs", "graphs.cl", {{"poisson_solver", conjugate_gradients}, {"wave", wave}, {"camera", camera}}}};
}

}  // namespace bench
