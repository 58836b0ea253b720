// Each fuzzer is one source file, which includes this and defines fuzz().
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdint>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tandem::test {

/// May refuse the input with a std::runtime_error. Any other exception is a finding.
void fuzz(std::string_view input);

inline void require(bool condition) {
  if (!condition) {
    std::abort();
  }
}

inline FuzzedDataProvider choices_from(std::string_view input) {
  return {reinterpret_cast<const std::uint8_t*>(input.data()), input.size()};
}

}  // namespace tandem::test

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    tandem::test::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const std::runtime_error& refusal) {
    tandem::test::require(*refusal.what() != '\0');
  }
  return 0;
}
