#include "workloads.hpp"

namespace bench {

namespace {

/// `count` numbers that rise from 0 in steps of `step`.
Buffer rising(Setup& s, std::size_t count, std::uint32_t step) {
  std::vector<std::uint32_t> numbers(count);
  for (std::size_t index = 0; index < count; ++index) {
    numbers[index] = index * step;
  }
  return s.upload(numbers);
}

}  // namespace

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
    {"batch2", "batch2.cl", {
      {"global_histogram", [](Setup& s) { return s.trial<Word>(256,
        {{"global_histogram", {3'000'000}, {}, {s.zeros(256), s.random<Byte>(3'000'000)}}}); }},
      {"apply_curve", [](Setup& s) { return s.trial<Byte>(4 * 1920 * 1080,
        {{"apply_curve", {1920 * 1080}, {}, {s.zeros(1920 * 1080), s.random<Byte>(4 * 1920 * 1080), s.random<Byte>(256)}}}); }},
      {"rotate_image", [](Setup& s) { return s.trial(1999 * 1501,
        {{"rotate_image", {1999, 1501}, {}, {s.zeros(1999 * 1501), s.random(1999 * 1501), 1999, 1501, 0.3F}}}); }},
      {"sha1_blocks", [](Setup& s) { return s.trial<Word>(500'000,
        {{"sha1_blocks", {500'000}, {}, {s.zeros(500'000), s.random<Word>(8'000'000)}}}); }},
      {"lower_bound", [](Setup& s) { return s.trial<int>(1'000'000,
        {{"lower_bound", {1'000'000}, {}, {s.zeros(1'000'000), s.random<Word>(1'000'000), rising(s, 100'000, 167), 100'000}}}); }},
      {"dot_product", [](Setup& s) { return s.trial<double>(256,
        {{"dot_product", {256 * 128}, {128}, {s.zeros<double>(256), s.random<double>(10'000'000), s.random<double>(10'000'000), 10'000'000}}}); }},
      {"lennard_jones", [](Setup& s) { return s.trial(4 * 50'000,
        {{"lennard_jones", {50'000}, {}, {s.zeros(4 * 50'000), s.random(4 * 50'000), s.random<int>(100 * 50'000, 50'000), 100, 50'000}}}); }},
      {"softmax_rows", [](Setup& s) { return s.trial(4096 * 1000,
        {{"softmax_rows", {4096}, {}, {s.zeros(4096 * 1000), s.random(4096 * 1000), 1000}}}); }},
      {"game_of_life", [](Setup& s) { return s.trial<Byte>(3000 * 2000,
        {{"game_of_life", {3000 * 2000}, {}, {s.zeros<Byte>(3000 * 2000), s.random<Byte>(3000 * 2000, 2), 3000, 2000}}}); }},
      {"fft_pass", [](Setup& s) { return s.trial(4 * mebi,
        {{"fft_pass", {mebi}, {}, {s.zeros(4 * mebi), s.random(4 * mebi), 1024}}}); }}}},
    {"batch3", "batch3.cl", {
      {"yuv_to_rgba", [](Setup& s) { return s.trial<Byte>(4 * 3840 * 2160,
        {{"yuv_to_rgba", {3840, 2160}, {}, {s.zeros(3840 * 2160), s.random<Byte>(3840 * 3240), 3840, 2160}}}); }},
      {"bilateral", [](Setup& s) { return s.trial(1280 * 720,
        {{"bilateral", {1280, 720}, {}, {s.zeros(1280 * 720), s.random(1280 * 720), 1280, 720, 3}}}); }},
      {"crc32_records", [](Setup& s) { return s.trial<Word>(100'003,
        {{"crc32_records", {100'003}, {}, {s.zeros(100'003), s.random<Byte>(10'000'300), s.random<Word>(256), 100}}}); }},
      {"splitmix", [](Setup& s) { return s.trial<Word>(500'000,
        {{"splitmix", {500'000}, {}, {s.zeros(500'000), 100}}}); }},
      {"insertion_sort", [](Setup& s) { return s.trial(2'400'000,
        {{"insertion_sort", {100'000}, {}, {s.zeros(2'400'000), s.random(2'400'000), 24}}}); }},
      {"wave_3d", [](Setup& s) { return s.trial(15'625'000,
        {{"wave_3d", {250, 250, 250}, {},
          {s.zeros(15'625'000), s.random(15'625'000), s.random(15'625'000), s.random(5), 250}}}); }},
      {"cast_rays", [](Setup& s) { return s.trial(1'000'000,
        {{"cast_rays", {1000, 1000}, {}, {s.zeros(1'000'000), s.random(8 * 64), 64, 1000}}}); }},
      {"kepler", [](Setup& s) { return s.trial<double>(500'000,
        {{"kepler", {500'000}, {}, {s.zeros<double>(500'000), s.random<double>(500'000), s.random<double>(500'000)}}}); }},
      {"conv_layer", [](Setup& s) { return s.trial(64 * 112 * 112,
        {{"conv_layer", {112, 112, 64}, {},
          {s.zeros(64 * 112 * 112), s.random(32 * 114 * 114), s.random(64 * 32 * 9), 32, 112}}}); }},
      {"shortest_paths", [](Setup& s) { return s.trial<int>(1500 * 1500,
        {{"shortest_paths", {1504, 1504}, {16, 16}, {s.zeros(1500 * 1500), s.random<int>(1500 * 1500, 999), 1500, 7}}}); }}}},
    {"batch4", "batch4.cl", {
      {"blend_alpha", [](Setup& s) { return s.trial<Byte>(8'000'012,
        {{"blend_alpha", {2'000'003}, {},
          {s.zeros(2'000'003), s.random<Byte>(8'000'012), s.random<Byte>(8'000'012)}}}); }},
      {"block_match", [](Setup& s) { return s.trial<int>(641 * 481,
        {{"block_match", {641, 481}, {},
          {s.zeros(641 * 481), s.random<Byte>(641 * 481), s.random<Byte>(641 * 481), 641, 481, 48}}}); }},
      {"chacha_stream", [](Setup& s) { return s.trial<Word>(4'000'000,
        {{"chacha_stream", {250'000}, {}, {s.zeros(4'000'000), s.random<Word>(16)}}}); }},
      {"rank_sort", [](Setup& s) { return s.trial<Word>(mebi,
        {{"rank_sort", {mebi}, {128}, {s.zeros(mebi), s.random<Word>(mebi)}}}); }},
      {"great_circles", [](Setup& s) { return s.trial<double>(10'007,
        {{"great_circles", {10'007}, {},
          {s.zeros<double>(10'007), s.random<double>(20'014), s.random<double>(400), 200}}}); }},
      {"lattice_boltzmann", [](Setup& s) { return s.trial(9 * 1000 * 700,
        {{"lattice_boltzmann", {1000, 700}, {},
          {s.zeros(9 * 1000 * 700), s.random(9 * 1000 * 700), 1000, 700, 0.9F}}}); }},
      {"revenue_by_region", [](Setup& s) { return s.trial<int>(64,
        {{"revenue_by_region", {2'000'128}, {128}, {s.zeros(64), s.random<Word>(6'000'000), 2'000'000}}}); }},
      {"binomial_tree", [](Setup& s) { return s.trial(1000,
        {{"binomial_tree", {255'000}, {255}, {s.zeros(1000), s.random(1000), 254}}}); }},
      {"polynomial_wide", [](Setup& s) { return s.trial(4'000'000,
        {{"polynomial_wide", {500'000}, {}, {s.zeros(4'000'000), s.random(4'000'000), s.random(41), 40}}}); }},
      {"edit_distance", [](Setup& s) { return s.trial<int>(50'000,
        {{"edit_distance", {50'000}, {},
          {s.zeros(50'000), s.random<Byte>(1'500'000, 4), s.random<Byte>(30, 4), 30}}}); }}}},
    {"batch5", "batch5.cl", {
      {"halve_image", [](Setup& s) { return s.trial<std::uint16_t>(2003 * 1499,
        {{"halve_image", {2003, 1499}, {}, {s.zeros(2003 * 1499), s.random<std::uint16_t>(4006 * 2998), 4006}}}); }},
      {"dilate", [](Setup& s) { return s.trial<Byte>(1921 * 1081,
        {{"dilate", {1921, 1081}, {}, {s.zeros(1921 * 1081), s.random<Byte>(1921 * 1081), 1921, 1081, 4}}}); }},
      {"bloom_lookup", [](Setup& s) { return s.trial<Byte>(2'000'003,
        {{"bloom_lookup", {2'000'003}, {},
          {s.zeros<Byte>(2'000'003), s.random<Word>(2'000'003), s.random<Word>(65536), 65535}}}); }},
      {"odd_even_pass", [](Setup& s) { return s.trial<Word>(3'000'000,
        {{"odd_even_pass", {1'500'000}, {}, {s.zeros(3'000'000), s.random<Word>(3'000'000), 1, 3'000'000}}}); }},
      {"lorenz_rk4", [](Setup& s) { return s.trial<double>(20'000,
        {{"lorenz_rk4", {20'000}, {}, {s.zeros<double>(20'000), s.random<double>(40'000), 300, 20'000}}}); }},
      {"tridiagonal", [](Setup& s) { return s.trial(50 * 60'000,
        {{"tridiagonal", {60'000}, {},
          {s.zeros(50 * 60'000), s.random(50 * 60'000), s.random(50 * 60'000), 60'000, 50}}}); }},
      {"layer_norm", [](Setup& s) { return s.trial(4096 * 768,
        {{"layer_norm", {4096 * 64}, {64}, {s.zeros(4096 * 768), s.random(4096 * 768), 768}}}); }},
      {"tiled_blur", [](Setup& s) { return s.trial(2000 * 2000,
        {{"tiled_blur", {2000, 2000}, {16, 16}, {s.zeros(2000 * 2000), s.random(2000 * 2000), 2000}}}); }}}},
    {"batch6", "batch6.cl", {
      {"dct_blocks", [](Setup& s) { return s.trial(1920 * 1080,
        {{"dct_blocks", {1920, 1080}, {8, 8},
          {s.zeros(1920 * 1080), s.random<Byte>(1920 * 1080), s.random(64), 1920}}}); }},
      {"find_text", [](Setup& s) { return s.trial<Byte>(8'000'009,
        {{"find_text", {8'000'009}, {},
          {s.zeros<Byte>(8'000'009), s.random<Byte>(8'000'009, 4), s.random<Byte>(12, 4), 12, 8'000'009}}}); }},
      {"back_project", [](Setup& s) { return s.trial(500 * 500,
        {{"back_project", {500, 500}, {}, {s.zeros(500 * 500), s.random(500 * 90), 500, 90}}}); }},
      {"skin_vertices", [](Setup& s) { return s.trial(1'200'000,
        {{"skin_vertices", {300'000}, {}, {s.zeros(1'200'000), s.random(2'400'000), s.random(16 * 60), 60}}}); }},
      {"power_mod", [](Setup& s) { return s.trial<Word>(100'003,
        {{"power_mod", {100'003}, {},
          {s.zeros(100'003), s.random<Word>(100'003), s.random<Word>(100'003), 1'000'000'007}}}); }},
      {"quantised_layer", [](Setup& s) { return s.trial<Byte>(500 * 256,
        {{"quantised_layer", {500, 256}, {},
          {s.zeros<Byte>(500 * 256), s.random<Byte>(256 * 784), s.random<Byte>(500 * 784), 196}}}); }},
      {"decision_forest", [](Setup& s) { return s.trial(50'000,
        {{"decision_forest", {50'000}, {},
          {s.zeros(50'000), s.random(1'000'000), s.random<int>(512 * 30, 20), s.random(512 * 30), 30}}}); }},
      {"cholesky_6x6", [](Setup& s) { return s.trial<double>(36 * 40'000,
        {{"cholesky_6x6", {40'000}, {}, {s.zeros<double>(36 * 40'000), s.random<double>(36 * 40'000)}}}); }}}},
  };
  // clang-format on
}

}  // namespace bench
