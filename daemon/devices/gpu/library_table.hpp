// The one table of entry points behind which rocBLAS and cuBLAS stand, and hipFFT, which is rocFFT's front, and cuFFT.
// The pairs differ only in their names and in how they number an operand's forms. Each entry returns 0 or an error.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "daemon/devices/gpu/driver.hpp"

namespace tandem::daemon::gpu {

using BlasHandle = struct OpaqueBlas*;

struct BlasTable {
  struct Routines {
    int (*gemm)(BlasHandle, int a_form, int b_form, int m, int n, int k, const void* alpha, DeviceAddress a, int lda,
                DeviceAddress b, int ldb, const void* beta, DeviceAddress c, int ldc);
    int (*gemm_batch)(BlasHandle, int a_form, int b_form, int m, int n, int k, const void* alpha, DeviceAddress a,
                      int lda, std::int64_t a_step, DeviceAddress b, int ldb, std::int64_t b_step, const void* beta,
                      DeviceAddress c, int ldc, std::int64_t c_step, int batch);
    int (*gemv)(BlasHandle, int form, int m, int n, const void* alpha, DeviceAddress a, int lda, DeviceAddress x,
                int incx, const void* beta, DeviceAddress y, int incy);
  };

  /// The vendor's number for 'N', 'T' or 'C'.
  [[nodiscard]] int form(char letter) const { return plain_form + (letter == 'N' ? 0 : letter == 'T' ? 1 : 2); }

  int plain_form;
  int (*create)(BlasHandle*);
  int (*destroy)(BlasHandle);
  int (*set_stream)(BlasHandle, StreamHandle);
  /// By wire::Number.
  std::array<Routines, 4> routines;
};

/// A pointer for hipFFT and an int for cuFFT, so set it to 0 before `create`.
using FftHandle = std::uintptr_t;

struct FftTable {
  /// Complex, real forward and real backward; and then the same in double precision.
  static constexpr std::array<int, 6> kinds{0x29, 0x2a, 0x2c, 0x69, 0x6a, 0x6c};
  static constexpr int forward = -1;
  static constexpr int backward = 1;

  int (*create)(FftHandle*);
  int (*destroy)(FftHandle);
  int (*set_auto_allocation)(FftHandle, int);
  int (*make_plan)(FftHandle, int rank, long long* lengths, long long* input_embedding, long long input_stride,
                   long long input_distance, long long* output_embedding, long long output_stride,
                   long long output_distance, int kind, long long batch, std::size_t* work_bytes);
  int (*set_work_area)(FftHandle, DeviceAddress);
  int (*set_stream)(FftHandle, StreamHandle);
  /// In the order of `kinds`. The real ones ignore the direction.
  std::array<int (*)(FftHandle, DeviceAddress input, DeviceAddress output, int direction), 6> execute;
};

// These load the library at their first call for a vendor, and are null if it is absent or does not support the card.
const BlasTable* blas_table(const v1::Device& device);
const FftTable* fft_table(const v1::Device& device);

}  // namespace tandem::daemon::gpu
