#include "daemon/devices/libraries/host_fft.hpp"

#include <cstdlib>

// PocketFFT asks for sizes that are no multiple of the alignment, which C++ leaves undefined and sanitizers refuse.
#define aligned_alloc(alignment, bytes) \
  aligned_alloc(alignment, ((bytes) + (alignment) - 1) / (alignment) * (alignment))
#include <pocketfft_hdronly.h>
#undef aligned_alloc

namespace tandem::daemon {
namespace {

template <typename Real>
void transform_as(const AxisTransform& work, std::size_t threads) {
  using Complex = std::complex<Real>;
  const auto* input = reinterpret_cast<const Complex*>(work.input);
  auto* output = reinterpret_cast<Complex*>(work.output);
  if (!work.is_real) {
    pocketfft::c2c(work.shape, work.input_steps, work.output_steps, {work.axis}, !work.backward, input, output, Real{1},
                   threads);
  } else if (work.backward) {
    pocketfft::c2r(work.shape, work.input_steps, work.output_steps, work.axis, false, input,
                   reinterpret_cast<Real*>(output), Real{1}, threads);
  } else {
    pocketfft::r2c(work.shape, work.input_steps, work.output_steps, work.axis, true,
                   reinterpret_cast<const Real*>(input), output, Real{1}, threads);
  }
}

}  // namespace

void transform(const AxisTransform& work, std::size_t threads) {
  (work.is_double ? transform_as<double> : transform_as<float>)(work, threads);
}

}  // namespace tandem::daemon
