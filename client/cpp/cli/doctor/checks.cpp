#include "client/cpp/cli/doctor/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace tandem::client::cli {
namespace {

using Word = std::uint32_t;
using Words = Check::Words;

constexpr const char* preamble = R"(
float real(uint word) { return (word >> 12) / 131072.0f + 0.5f; }
constant ushort primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
)";

/// As in the preamble: exact, from 0.5 to 8.5.
double real(Word word) { return (word >> 12) / 131072.0 + 0.5; }
Word bits(double number) { return std::bit_cast<Word>(static_cast<float>(number)); }
Words group_of(Words in, Word i) { return in.subspan(i - i % Check::group, Check::group); }

std::vector<Check> arithmetic() {
  const auto function = [](const std::string& name, double (*exact)(double), Word tolerance) {
    return Check{name, fmt::format("out[i] = as_uint({}(real(x)));", name),
                 [=](Words, Word, Word x, Word) { return bits(exact(real(x))); }, tolerance};
  };
  return {
      {"ids", "out[i] = i + (get_local_id(0) << 10) + (get_group_id(0) << 16) + (get_num_groups(0) << 24);",
       [](Words, Word i, Word, Word) {
         return i + (i % Check::group << 10) + (i / Check::group << 16) + (Check::items / Check::group << 24);
       }},
      {"integers",
       "out[i] = (x * y + x / (y >> 20 | 1)) ^ (int)x % (int)(y >> 9 | 2) ^ rotate(x, y) + clz(y) * popcount(x);",
       [](Words, Word, Word x, Word y) -> Word {
         return (x * y + x / (y >> 20 | 1)) ^ static_cast<int>(x) % static_cast<int>(y >> 9 | 2) ^
                (std::rotl(x, static_cast<int>(y % 32)) + std::countl_zero(y) * std::popcount(x));
       }},
      {"64-bit integers", "ulong wide = (ulong)x * y; out[i] = wide / (x >> 7 | 1) + (wide >> (x & 63));",
       [](Words, Word, Word x, Word y) -> Word {
         const std::uint64_t wide = std::uint64_t{x} * y;
         return wide / (x >> 7 | 1) + (wide >> (x & 63));
       }},
      {"bytes", "out[i] = as_uint(add_sat(as_uchar4(x), as_uchar4(y).wzyx));",
       [](Words, Word, Word x, Word y) {
         Word sums = 0;
         for (Word shift = 0; shift < 32; shift += 8) {
           sums |= std::min((x >> shift & 255) + (y >> (24 - shift) & 255), 255U) << shift;
         }
         return sums;
       }},
      {"division", "out[i] = as_uint(real(x) / real(y));",
       [](Words, Word, Word x, Word y) { return bits(real(x) / real(y)); }, 3},
      function("sqrt", std::sqrt, 3),
      function("exp", std::exp, 3),
      function("log", std::log, 3),
      function("sin", std::sin, 4),
      function("atan", std::atan, 5),
  };
}

std::vector<Check> control_and_memory() {
  return {
      {"divergent loops",
       "uint n = x % 50 + 1, steps = 0; for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2; out[i] = steps;",
       [](Words, Word, Word x, Word) {
         Word steps = 0;
         for (Word n = x % 50 + 1; n != 1; ++steps) {
           n = n % 2 != 0 ? 3 * n + 1 : n / 2;
         }
         return steps;
       }},
      {"private arrays", "uint own[80]; for (int k = 0; k < 80; ++k) own[(k + x) % 80] = in[k]; out[i] = own[y % 80];",
       [](Words in, Word, Word x, Word y) {
         std::array<Word, 80> own{};
         for (Word k = 0; k < own.size(); ++k) {
           own[(k + x) % own.size()] = in[k];
         }
         return own[y % own.size()];
       }},
      {"constant tables", "out[i] = primes[x % 8] * in[y % 1024];",
       [](Words in, Word, Word x, Word y) { return std::array{2, 3, 5, 7, 11, 13, 17, 19}[x % 8] * in[y % 1024]; }},
      {"stored pointers",
       "global const uint* volatile global* slots = (global void*)spare; if (l == 0) slots[i / 64] = in + i;"
       "barrier(CLK_GLOBAL_MEM_FENCE); out[i] = slots[i / 64][x % 64];",
       [](Words in, Word i, Word x, Word) { return group_of(in, i)[x % 64]; }},
      {"local memory", "local uint shared[64]; shared[l] = x; barrier(CLK_LOCAL_MEM_FENCE); out[i] = shared[y % 64];",
       [](Words in, Word i, Word, Word y) { return group_of(in, i)[y % 64]; }},
      {"group functions", "out[i] = work_group_scan_inclusive_add(x) ^ work_group_reduce_max(x);",
       [](Words in, Word i, Word, Word) {
         const Words group = group_of(in, i);
         return std::reduce(group.begin(), group.begin() + i % 64 + 1) ^ std::ranges::max(group);
       }},
      {"local atomics",
       "local uint least; if (l == 0) least = ~0u; barrier(CLK_LOCAL_MEM_FENCE); atomic_min(&least, x);"
       "barrier(CLK_LOCAL_MEM_FENCE); out[i] = least;",
       [](Words in, Word i, Word, Word) { return std::ranges::min(group_of(in, i)); }},
      {"global atomics", "atomic_add(&out[x % 16], x);",
       [](Words in, Word i, Word, Word) {
         return std::accumulate(in.begin(), in.end(), 0U,
                                [&](Word sum, Word x) { return x % 16 == i ? sum + x : sum; });
       }},
      {"compare and swap",
       "for (uint seen = 0, old; (old = atomic_cmpxchg(&out[i / 4], seen, seen + 1)) != seen;) seen = old;",
       [](Words, Word i, Word, Word) { return i < Check::items / 4 ? 4U : 0U; }},
  };
}

}  // namespace

std::vector<Check> checks_for(const v1::Device& device) {
  std::vector<Check> checks = arithmetic();
  std::ranges::move(control_and_memory(), std::back_inserter(checks));
  if (device.fp64()) {
    checks.push_back({"doubles", "out[i] = as_uint((float)(sqrt((double)x) / (y + 1.0) + exp((double)real(y))));",
                      [](Words, Word, Word x, Word y) { return bits(std::sqrt(x) / (y + 1.0) + std::exp(real(y))); },
                      1});
  }
  if (device.atomic64()) {
    checks.push_back(
        {"64-bit atomics", "atom_add((global ulong*)out, (ulong)x);", [](Words in, Word i, Word, Word) -> Word {
           return i < 2 ? std::accumulate(in.begin(), in.end(), std::uint64_t{0}) >> (32 * i) : 0;
         }});
  }
  return checks;
}

std::string source_of(const std::vector<Check>& checks) {
  std::string source = preamble;
  for (std::size_t index = 0; index < checks.size(); ++index) {
    source += fmt::format(
        "kernel void check{}(global uint* out, global const uint* in, global uint* spare) {{\n"
        "  const uint i = get_global_id(0), l = i % {}, x = in[i], y = in[{} - i];\n  {}\n}}\n",
        index, Check::group, Check::items - 1, checks[index].body);
  }
  return source;
}

}  // namespace tandem::client::cli
