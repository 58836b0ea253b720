// Library routines, as the client library and the devices agree on them.
//
// A routine is a launch of a kernel with a reserved name and one of these argument blocks. The scheduler treats it by
// its footprints, like any other. A device that has a library calls that on its box, in place of the kernel's code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tandem::wire {

/// A kernel's name is this, a letter for the type, and the routine's name: "__tandem_sgemm".
inline constexpr std::string_view routine_prefix = "__tandem_";

enum class Number : std::uint8_t { real32, real64, complex32, complex64 };
inline constexpr std::string_view number_letters = "sdcz";

constexpr bool is_complex(Number type) { return type >= Number::complex32; }
constexpr bool is_double(Number type) { return type == Number::real64 || type == Number::complex64; }
constexpr std::int64_t real_bytes(Number type) { return is_double(type) ? 8 : 4; }
constexpr std::int64_t number_bytes(Number type) { return real_bytes(type) * (is_complex(type) ? 2 : 1); }

/// The bytes of one number of the routine's type, and then zeros.
using Scalar = std::array<std::uint64_t, 2>;

/// Steps count elements.
struct Matrices {
  std::uint64_t address = 0;
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;
  std::int64_t batch_step = 0;
  std::int64_t conjugated = 0;
};

/// "gemm": c = alpha a b + beta c, over the range of c's rows, its columns and the batch. This kernel also does the
/// work itself; the others only declare what they touch.
struct Product {
  Matrices a;
  Matrices b;
  Matrices c;
  std::int64_t depth = 0;
  Scalar alpha{};
  Scalar beta{};
  std::int64_t reads_c = 0;
};

/// What a work-item touches, in 32-bit words. Each step along dimension 1 moves on by `step`. Words that are written
/// and not read are certain to be overwritten.
struct Words {
  std::uint64_t address = 0;
  std::int64_t read = 0;
  std::int64_t written = 0;
  std::int64_t step = 0;
};
/// How the argument block of a declaring kernel starts.
using Declared = std::array<Words, 3>;

/// "getrf", "getrs", "potrf" and "potrs", each of one work-item.
struct Factors {
  Words matrix;
  Words pivots;
  /// A solve's right-hand sides, or where a factorisation stores LAPACK's `info` in 32 bits. With no such place, a
  /// matrix that cannot be factorised fails the node.
  Words result;
  std::int64_t rows = 0;
  /// Of the matrix, or for a solve of the right-hand sides.
  std::int64_t columns = 0;
  std::int64_t matrix_pitch = 0;
  std::int64_t result_pitch = 0;
  /// LAPACK's letter for `trans` or `uplo`.
  std::int64_t form = 0;
};

/// "dft": unscaled transforms, one for each step along dimension 1. The type is that of the forward domain. A real
/// backward transform may overwrite its input.
struct Fourier {
  Words input;
  Words output;
  Words unused;
  std::int64_t backward = 0;
  std::int64_t rank = 0;
  /// The slowest dimension first. Steps are positive, and count bytes.
  std::array<std::int64_t, 3> lengths{};
  std::array<std::int64_t, 3> input_steps{};
  std::array<std::int64_t, 3> output_steps{};
};

}  // namespace tandem::wire
