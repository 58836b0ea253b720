#include "workloads.hpp"

namespace bench {

std::vector<Suite> batches() {
  using Byte = std::uint8_t;
  using Word = std::uint32_t;
  // clang-format off
  return {
    {"batch1", "batch1.cl", {
      {"rgb_to_grey", [](Setup& s) { return s.trial<Byte>(12'000'000,
        {{"rgb_to_grey", {12'000'256}, {}, {s.zeros<Byte>(12'000'000), s.random<Byte>(36'000'000), 12'000'000}}}); }},
      {"sobel_bytes", [](Setup& s) { return s.trial<Byte>(4001 * 3001,
        {{"sobel_bytes", {4001, 3001}, {}, {s.zeros<Byte>(4001 * 3001), s.random<Byte>(4001 * 3001, 64), 4001, 3001}}}); }},
      {"murmur_keys", [](Setup& s) { return s.trial<Word>(mebi,
        {{"murmur_keys", {mebi}, {}, {s.zeros(mebi), s.random<Word>(8 * mebi), 8}}}); }},
      {"bitonic_local", [](Setup& s) { return s.trial<Word>(2 * mebi,
        {{"bitonic_local", {2 * mebi}, {256}, {s.zeros(2 * mebi), s.random<Word>(2 * mebi)}}}); }},
      {"stencil_3d", [](Setup& s) { return s.trial<double>(8'000'000,
        {{"stencil_3d", {198, 198, 198}, {}, {s.zeros<double>(8'000'000), s.random<double>(8'000'000), 200}}}); }},
      {"move_particles", [](Setup& s) { return s.trial(6 * 500'000,
        {{"move_particles", {500'000}, {}, {s.zeros(6 * 500'000), s.random(6 * 500'000), 0.01F}}}); }},
      {"median_5x5", [](Setup& s) { return s.trial(1'000'000,
        {{"median_5x5", {1000, 1000}, {}, {s.zeros(1'000'000), s.random(1'000'000), 1000}}}); }},
      {"transpose_tiled", [](Setup& s) { return s.trial(3008 * 3008,
        {{"transpose_tiled", {3008, 3008}, {16, 16}, {s.zeros(3008 * 3008), s.random(3008 * 3008), 3008}}}); }},
      {"monte_carlo", [](Setup& s) { return s.trial(65536,
        {{"monte_carlo", {65536}, {}, {s.zeros(65536), 200}}}); }},
      {"matrix_vector", [](Setup& s) { return s.trial(4000,
        {{"matrix_vector", {4000}, {}, {s.zeros(4000), s.random(4000 * 3000), s.random(3000), 3000}}}); }}}},
  };
  // clang-format on
}

}  // namespace bench
