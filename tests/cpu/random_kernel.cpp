#include "tests/cpu/random_kernel.hpp"

#include <fmt/format.h>

#include <random>
#include <utility>
#include <vector>

namespace tandem::tests {
namespace {

using Choices = std::initializer_list<std::string_view>;

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns span lines.

/// Expands patterns in which `$` and a letter stands for something random: see expand_symbol.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  RandomKernel generate() {
    RandomKernel kernel;
    in_groups_ = below(2) == 0;
    kernel.geometry = geometry();
    kernel.overlaps = below(4) == 0;
    const kernels::Extent& group = kernel.geometry.group_size;
    kernel.source = fmt::format(
        R"(#define N {}
#define G {}
#define BYTE(k) ((global const uchar*)in)[k]
#define AT(k) ({})
constant ushort PRIMES[9] = {{2, 3, 5, 7, 11, 13, 17, 19, 23}};
#define OUT(k) out[AT(k)]
#define AGAIN(k) {}[AT(k)]
kernel void test(global uint* out, global const uint* in, global uint* counters, long width, global uint* again) {{
  const int x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1), w = width;
  const int h = get_global_size(1), total = w * h * get_global_size(2), i = (get_global_id(2) * h + y) * w + x;
  const uint u = get_global_id(0);
  uint a = in[i], b = i, c = 7, table[8] = {{1, 2, 3}};
  float f = (in[y] & 255) * 0.25f;
)",
        RandomKernel::input_words, group[0] * group[1] * group[2],
        pick({"i * 12 + (k)", "(k) * total + i", "(k) * total + total - 1 - i", "(k) / 4 * total * 4 + i * 4 + (k) % 4",
              "(k) / 3 * total * 3 + i * 3 + (k) % 3", "(k) * total + (get_global_id(2) * w + x) * h + y"}),
        kernel.overlaps ? "again" : "out");
    if (in_groups_) {
      kernel.source += R"(  local uint shared[G], tally[1];
  const int l = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
)";
    }
    if (below(12) == 0) {
      kernel.source += expand(
          "  uint16 wide = vload16(x, in);\n"
          "  for (int j = 0; j < w % 7; ++j) for (int k = 0; k < w % 5; ++k) for (int m = 0; m < w % 3 + 1; ++m)\n"
          "    wide = wide * wide.s123456789abcdef0 + vload16(m, in);\n"
          "  c += wide.s$o ^ wide.sf;\n");
    }
    kernel.source += statements(2 + below(5), in_groups_);
    kernel.source += "  OUT(8) = a; OUT(9) = b; OUT(10) = c + table[a & 7]; OUT(11) = as_uint(f + 0.0f);\n}\n";
    return kernel;
  }

 private:
  unsigned below(std::size_t limit) { return random_() % limit; }
  std::string_view pick(Choices choices) { return choices.begin()[below(choices.size())]; }

  kernels::Geometry geometry() {
    static constexpr std::array<kernels::Extent, 10> groups{{{1, 1, 1},
                                                             {4, 1, 1},
                                                             {7, 3, 1},
                                                             {8, 8, 1},
                                                             {16, 4, 1},
                                                             {1, 16, 1},
                                                             {64, 1, 1},
                                                             {33, 1, 1},
                                                             {128, 1, 1},
                                                             {4, 2, 2}}};
    kernels::Geometry geometry{.dimensions = 3};
    if (in_groups_) {
      geometry.group_size = groups[below(groups.size())];
      geometry.global_size = {geometry.group_size[0] * (1 + below(3)), geometry.group_size[1] * (1 + below(2)),
                              geometry.group_size[2]};
    } else {
      geometry.global_size = {1 + below(200), 1 + below(below(2) == 0 ? 2 : 10), 1 + (below(8) / 7)};
    }
    if (below(5) == 0) {
      // Some offsets make the 32-bit id `u` wrap inside a vector.
      geometry.global_offset = {below(2) == 0 ? below(100) : (std::uint64_t{1} << (31 + below(2))) - below(40),
                                below(9), 0};
    }
    return geometry;
  }

  std::string expand(std::string_view pattern) {
    std::string text;
    const std::string name = fmt::format("k{}", names_++);
    ++depth_;
    for (std::size_t index = 0; index < pattern.size(); ++index) {
      text += pattern[index] == '$' ? expand_symbol(pattern[++index], name) : std::string(1, pattern[index]);
    }
    --depth_;
    return text;
  }

  std::string expand_symbol(char symbol, const std::string& name) {
    switch (symbol) {
      case 'k':  // A name that is new in this pattern.
        return name;
      case 'n':
        return std::to_string(1 + below(9));
      case 'm':
        return std::to_string(below(200));
      case 'o':
        return std::to_string(below(8));
      case 'v':
        return std::string(pick({"a", "b", "c"}));
      case 'e':
        return "(uint)(" + expression() + ")";
      case 'i':
        return index();
      case 'j':
        return counters_.empty() ? "1" : counters_[below(counters_.size())];
      case 'c':
        return "(" + condition() + ")";
      case 's':
        return statements(1 + below(2), false);
      case 'S':  // Statements that the whole group runs.
        return statements(1 + below(3), true);
      default:
        return loop_body(name, symbol == 'L');
    }
  }

  std::string loop_body(const std::string& counter, bool whole_group) {
    counters_.push_back(counter);
    std::string text = statements(1 + below(3), whole_group);
    counters_.pop_back();
    return text;
  }

  /// Always inside `in`.
  std::string index() {
    return expand(pick({"i",
                        "i + $j",
                        "N - 1 - i",
                        "i * 2 + 1",
                        "i * 3 + $o",
                        "i * 4 + $o",
                        "y",
                        "$j",
                        "$j * w + x",
                        "y * 9 + $j",
                        "clamp(x + $j - $n, 0, w - 1)",
                        "max(x - $n, 0) + min(y + $j, h - 1) * w",
                        "(i + $m) % w",
                        "(i + $m) / w",
                        "(u + $m) % N",
                        "(u - $m) & 127",
                        "(u + $m) >> 20",
                        "(i + $m) / 64",
                        "(uint)i * 2 % (uint)(w + 64)",
                        "x > $n ? i - 1 : i",
                        "x < $m ? i : 0",
                        "(uchar)(i + $m)",
                        "(int)u / 1048576 + 2048",
                        "(i + $m) & (w - 1)",
                        "$v % N",
                        "abs(x - $m)",
                        "x * h + y"}));
  }

  std::string expression() {
    if (depth_ > 4 || below(3) == 0) {
      return expand(
          pick({"$v", "$v", "in[$i]", "in[$i]", "x", "y", "u", "$j", "$m", "table[$j & 7]", "table[$v & 7]"}));
    }
    return expand(pick({"$e + $e",
                        "$e - $e",
                        "$e * $e",
                        "$e ^ $e",
                        "$e >> ($e & 31)",
                        "min($e, $e)",
                        "$c ? $e : $e",
                        "(b & 3) ? $e / (b & 3) : 0",
                        "$e % ($e | 1)",
                        "(int)$e / (int)($e % 1000 + 1)",
                        "$e / $n",
                        "(uchar)$e / (uchar)($e | 1)",
                        "((ulong)$e << 20) / (($e & 255) + 1L) >> 3",
                        "rotate($e, $e)",
                        "(ulong)$e * $e % ($m * 1000003UL + 7) + (ulong)$e * $e / ($m + 1) >> 9",
                        "(long)(int)$e * $e / -($m + 3L) ^ (long)(int)$e * $e % ($m * 40000000007L + 6)",
                        "in[u % 4 * 20 + u / 64 % 99] + (u & 12) + (u >> $o & 6)",
                        "popcount($e) + clz($e)",
                        "mul_hi($e, $e)",
                        "add_sat($e, $e)",
                        "as_uchar4($e).y",
                        "as_uint(as_uchar4($e).wzyx + as_uchar4($e))",
                        "(int)(f * 3.0f)",
                        "(double)$e * 0.37",
                        "BYTE($i)",
                        "BYTE($m * 19 + ($e & 255))",
                        "in[y + $m + ($e & 31)] + in[N - 256 + ($e >> 24)]",
                        "((global const ushort*)in)[2 * N - 50 + $e % 50]",
                        "PRIMES[$e % 9]",
                        "(int)fmax(fmin(as_float($e), 9.0f), as_float($e) * 0.0f - 9.0f)",
                        "vload4(i % 4 * 9 + i / 4 + (x & 8), in).y ^ vload2(x % 8 * 18 + x / 8, in).x",
                        "((global const short*)in)[i * 2 + 1]",
                        "x > 0 ? in[i - 1] : 0",
                        "u - 1 < 500 ? in[u - 1] : 0",
                        "vload4(i, in).x + vload4(i, in).w",
                        "vload3(i, in).y",
                        "in[a % 999] - in[a % 999 + 1] * in[a % 999 + 2]",
                        "min(abs(BYTE($i) * $m - BYTE(i) - $n * BYTE(i + 1)), 255u)",
                        "(BYTE(i) * 77 + BYTE($i) * $m) / $n >> $o",
                        "max(BYTE($i) - $m, -9) >> 1"}));
  }

  std::string condition() {
    return expand(
        pick({"$e & 1", "$e % 5 == 0", "$e < $e", "x < $m", "x > $n && y > 0 && x < w - 1", "x == $o || y == $o",
              "y < $o", "w > $m", "$j > 2", "f > 20.0f", "in[$j] & 1", "$e & 1 && in[$i] & 2", "u + $m < 100"}));
  }

  std::string statement() {
    if (!counters_.empty() && may_jump_ && below(5) == 0) {
      return expand(pick({"if $c break;", "if $c continue;", "if $c { $v += $e; break; }"}));
    }
    if (depth_ > 2 || below(2) == 0) {
      return expand(pick({"$v = $e;",
                          "$v += $e;",
                          "$v ^= $e;",
                          "OUT($o) = $e;",
                          "AGAIN($o) += $e;",
                          "$v += AGAIN($o);",
                          "{ OUT(1) = $e; AGAIN(1) ^= $e; $v += OUT(1); }",
                          "{ OUT(0) = $e; OUT(1) = $e; OUT(2) = $e; OUT(3) = $e; }",
                          "table[$e & 7] = $e;",
                          "{ uint4 $k = vload4(i % 1000, in) * $n + vload4(($i) % 1000, in); OUT(0) = $k.x; OUT(1) = "
                          "$k.y; OUT(2) = $k.z; OUT(3) = $k.w; }",
                          "{ uint3 $k = vload3(x, in); for (int j = 0; j < w % 5; ++j) $k = $k * $k + in[j]; OUT(3) = "
                          "$k.x; OUT(4) = $k.y; OUT(5) = $k.z; }",
                          "{ uint4 $k = convert_uint4(vload4(i, &BYTE(0))) << $o; OUT(4) = $k.x; OUT(5) = $k.y; OUT(6) "
                          "= $k.z; OUT(7) = $k.w; if (w > $m) $v += $k.y; }",
                          "table[$j & 7] += $e;",
                          "f = fmin(f * 0.75f + ($e & 63), 99.0f);",
                          "f = sqrt(f + 1.0f) + exp(-f) + log(f + 2.0f);",
                          "f = rsqrt(f + 0.5f) + rsqrt((float)w);",
                          "atomic_add(&counters[$e & 7], $e);",
                          "atomic_max(&counters[8], $e);",
                          "atomic_inc(&counters[9 + (y & 3)]);",
                          "if $c counters[15] = 1;"}));
    }
    const bool could_jump = std::exchange(may_jump_, true);
    std::string text;
    if (below(2) == 0) {
      text = expand(pick(
          {"for (int $k = 0; $k < $n; ++$k) { $l }", "for (int $k = 0; $k < w % 11; ++$k) { $l }",
           "for (int $k = 0, n = $e & 7; $k < n; ++$k) { $l }", "for (int $k = x & 7; $k < 20; $k += 3) { $l }",
           "for (int $k = 0; $k < w % 13; ++$k) c += in[$k * w + x] * in[y * 13 + $k];",
           "for (int $k = i; $k < 3000; $k += total + 300) c += in[$k];",
           "for (global const uint* p = in + i; p < in + 4000; p += 700) c += *p;",
           "{ global const uint *p = in + x, *most = p; while (++p != in + 2 * x + 1) if (*p > *most) most = p; c += "
           "most - in; }",
           "for (int $k = 0; $k < w % 19; ++$k) c = c * 3 + in[i % 500 * (w % 19) + $k];",
           "{ for (int $k = 0; $k < 5; ++$k) for (int j = 0; j < (a & 3); ++j) { if $c goto end$k; $l } c++; end$k:; }",
           "{ int $k = 0; if $c goto in$k; again$k: b += $e; in$k: a ^= $e; if (++$k < (c & 3)) goto again$k; }"}));
    } else {
      may_jump_ = could_jump;
      text = expand(pick({"if $c { $s }", "if $c { $s } else { $s }", "if ($c || $c) { $s } else { $s }",
                          "switch ($e % 5) { case 0: $s case 1: $s break; case 3: $s break; default: $s }",
                          in_groups_ ? "if $c { $s }" : "if $c { OUT(8) = $e; return; }"}));
    }
    may_jump_ = could_jump;
    return text;
  }

  std::string group_statement() {
    if (depth_ > 2 || below(2) == 0) {
      return expand(pick(
          {"shared[l] = $e; barrier(CLK_LOCAL_MEM_FENCE); $v += shared[l % 16 % G] + shared[l / 8] + (l >> $o & $m); "
           "barrier(CLK_LOCAL_MEM_FENCE);",
           "shared[l] = $e; barrier(CLK_LOCAL_MEM_FENCE); $v += shared[(l + $m) % G]; barrier(CLK_LOCAL_MEM_FENCE);",
           "shared[G - 1 - l] = $e; barrier(CLK_LOCAL_MEM_FENCE); if (l >= $n) $v ^= shared[l - 1] + shared[0]; "
           "barrier(CLK_LOCAL_MEM_FENCE);",
           "if (l == 0) tally[0] = 0; barrier(CLK_LOCAL_MEM_FENCE); if $c atomic_add(tally, $e); "
           "barrier(CLK_LOCAL_MEM_FENCE); $v += tally[0]; barrier(CLK_LOCAL_MEM_FENCE);",
           "shared[l] = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(&shared[$e % G]); barrier(CLK_LOCAL_MEM_FENCE); $v "
           "+= shared[l]; barrier(CLK_LOCAL_MEM_FENCE);",
           "shared[l] = $e; for (int s = G / 2; s > 0; s /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < s) shared[l] += "
           "shared[l + s]; } $v += shared[l]; barrier(CLK_LOCAL_MEM_FENCE);"}));
    }
    // A jump out of these loops would miss a barrier. In the last two, the compiler cannot see that all agree.
    const bool could_jump = std::exchange(may_jump_, false);
    std::string text = expand(
        pick({"for (int $k = 0; $k < w % 4 + 1; ++$k) { $L }", "if (get_group_id(0) & 1) { $S } else { $S }",
              "{ int $k = 0; if (in[$m] & 1) goto in$k; again$k:; $L in$k:; $L if (++$k < w % 4) goto again$k; }",
              "for (int $k = 0; $k < 4; ++$k) { $L if (in[$k] % 3 == 0) break; $L }",
              "for (int t = l; t < 2 * G; t += G) { c += in[t]; $S }", "if (in[i] % 2 < 1 + min(w, 1)) { $S }"}));
    may_jump_ = could_jump;
    return text;
  }

  std::string statements(unsigned count, bool whole_group) {
    std::string text;
    while (count-- > 0) {
      text +=
          std::string(2 * depth_ + 2, ' ') + (whole_group && below(2) == 0 ? group_statement() : statement()) + "\n";
    }
    return text;
  }

  std::mt19937_64 random_;
  bool in_groups_ = false;
  bool may_jump_ = false;
  unsigned depth_ = 0;
  unsigned names_ = 0;
  /// The counters of the loops around, each below 20.
  std::vector<std::string> counters_;
};

// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

RandomKernel random_kernel(std::uint64_t seed) { return Generator(seed).generate(); }

}  // namespace tandem::tests
