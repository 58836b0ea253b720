#include "tests/cpu/random_indices.hpp"

#include <fmt/format.h>

#include <random>
#include <vector>

namespace tandem::tests {
namespace {

/// Expands templates in which each of these stands for a random one of its kind:
/// `$` an expression, `%` a simpler one, `?` a condition, `@` an array, `#` a small number, `~` statements, `'` a new
/// loop variable, and
/// `"` that variable again. A backslash escapes them.
class Writer {
 public:
  explicit Writer(std::uint64_t seed) : engine_(seed), in_groups_(engine_() % 3 == 0) {}

  std::string kernel() {
    const std::string type = pick({"int", "int", "uint", "long", "size_t"});
    return fmt::format(
        "typedef {} T;\n"
        "kernel void test(global int* a, global int* b, long first, long second) {{\n"
        "T n = first, m = second, x = get_global_id(0), y = get_global_id(1), w = get_global_size(0); int sum = 0;\n"
        "{}if (sum == 12345) b[0] = 0;\n}}\n",
        type, expand("~~", 3));
  }

 private:
  std::string pick(const std::vector<std::string>& choices) { return choices[engine_() % choices.size()]; }

  std::string expand(const std::string& pattern, int depth) {
    std::string text;
    const std::size_t outer_variables = variables_.size();
    for (std::size_t place = 0; place < pattern.size(); ++place) {
      switch (pattern[place]) {
        case '$':
          text += expression(static_cast<int>(engine_() % 2) + std::min(depth, 1));
          break;
        case '%':
          text += expression(depth - 1);
          break;
        case '?':
          text += condition(std::min(depth, 2));
          break;
        case '@':
          text += pick({"a", "a", "b"});
          break;
        case '#':
          text += pick({"1", "1", "2", "3", "4", "7", "8"});
          break;
        case '\'':
          variables_.push_back(fmt::format("k{}", variables_.size()));
          [[fallthrough]];
        case '"':
          text += variables_.back();
          break;
        case '~':
          text += statement(depth - 1);
          break;
        default:
          text += pattern[pattern[place] == '\\' ? ++place : place];
      }
    }
    variables_.resize(outer_variables);
    return text;
  }

  std::string leaf() {
    if (!variables_.empty() && engine_() % 2 == 0) {
      return pick({pick(variables_), "(x * m + " + variables_.back() + ")", "(" + variables_.back() + " * w + x)"});
    }
    if (in_groups_ && engine_() % 3 == 0) {
      return pick({"(T)get_local_id(0)", "(T)get_group_id(0)", "(T)get_local_size(0)", "(T)get_local_id(1)"});
    }
    return expand(
        pick({"x", "x", "x", "x", "y", "n", "m", "(T)#", "(y * w + x)", "(y * n + x)", "(T)get_global_id(2)"}), 0);
  }

  std::string expression(int depth) {
    if (depth <= 0) {
      return leaf();
    }
    return expand(pick({"%",
                        "%",
                        "(% + %)",
                        "(% + #)",
                        "(% - #)",
                        "(% - %)",
                        "(% * #)",
                        "(% * n + %)",
                        "(% * %)",
                        "(n - 1 - %)",
                        "(% / n)",
                        "(% \\% n)",
                        "(% / #)",
                        "(% \\% #)",
                        "(x / n * m + x \\% n)",
                        "(x / n * n + min(x \\% n + 1, n))",
                        "(% >> #)",
                        "(T)((ulong)% << 2)",
                        "(% & #)",
                        "(% & -4)",
                        "(% | #)",
                        "(% ^ %)",
                        "min((T)%, (T)%)",
                        "(% / n / #)",
                        "max((T)(% - 1), (T)0)",
                        "(? \\? % : %)",
                        "(T)(uchar)(% - 2)",
                        "(T)(short)((uint)% * 9000u)",
                        "(T)abs((int)% - 3)",
                        "(T)@[%]",
                        "(T)sub_sat((uint)%, 2u)"}),
                  depth);
  }

  std::string condition(int depth) {
    if (depth > 1 && engine_() % 3 == 0) {
      return expand(pick({"(? && ?)", "(? && ?)", "(? || ?)", "!?"}), depth - 1);
    }
    return expand(pick({"(x < n)", "(x < n)", "(x > 0)", "(% < %)", "(% >= #)", "(% <= n)", "(% == 0)", "(% != 0)",
                        "(% != n - 1)", "((uint)(% - 1) < (uint)n)", "((int)% < (int)% - 1)", "(m > 2)"}),
                  depth);
  }

  std::string statement(int depth) {
    if (depth <= 0 || engine_() % 4 == 0) {
      return expand(pick({"@[$] = sum;\n", "@[%] = sum;\n", "@[%] = x;\n", "sum += @[$];\n", "sum += @[$];\n",
                          "atomic_inc(@ + $);\n", "vstore2((int2)(sum), $, @);\n", "(? \\? a : b)[%] = 1;\n",
                          "{ T j = %; a[2 * j] = 1; a[2 * j + 1] = sum; }\n",
                          "{ T j = %; if (?) { a[j] = 1; atomic_inc(b); } else { a[j] = 2; atomic_dec(b + 1); } }\n",
                          "__builtin_memset(@ + %, 0, (% & 3) * 4);\n"}),
                    1);
    }
    return expand(
        pick({"if (?) {\n~}\n", "if (?) {\n~~}\n", "if (?) {\n~} else {\n~}\n", "if (?) return;\n~",
              "for (T ' = 0; \" < m; ++\") {\n~}\n", "for (int ' = 0; \" < (int)(x & 7); \" += #) {\n~}\n",
              "for (T ' = x; \" < m * 5; \" += w) {\n~}\n",
              "for (T ' = x; \" < m * 3; \" += get_global_size(0)) {\n~}\n", "for (int ' = m; \" >= 0; --\") {\n~}\n",
              "for (T ' = y; \" <= x; ++\") {\n~}\n", "for (T ' = x; \" != x + m; ++\") {\n~}\n",
              "for (T ' = x * m; \" < min(x * m + m, n); ++\") {\n~}\n",
              "for (T ' = 0; \" < m; ++\") {\nif (?) break;\n~}\n",
              "for (T ' = 0; \" < m; ++\") {\n~if (?) continue;\nif (?) return;\n~}\n",
              "{ T ' = x; do {\n~} while (++\" < m);\n~}\n", "for (int ' = m; \" > 0; \" >>= 1) {\n~}\n",
              "switch (%) { case 0: case 2: {\n~} break; case 1: {\n~} default: {\n~} }\n"}),
        depth);
  }

  std::mt19937_64 engine_;
  bool in_groups_;
  std::vector<std::string> variables_;
};

}  // namespace

std::string random_indexing_kernel(std::uint64_t seed) { return Writer(seed).kernel(); }

}  // namespace tandem::tests
