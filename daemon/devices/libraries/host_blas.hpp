// BLAS and LAPACK on the CPU, from whichever libraries are installed.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "wire/routines.hpp"

namespace tandem::daemon {

/// An entry point with Fortran's conventions. Pointers are passed as they are; letters, and integers as 32 bits, by
/// reference.
class FortranRoutine {
 public:
  FortranRoutine() = default;
  explicit FortranRoutine(void* entry) : entry_(entry) {}

  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    call(narrowed(arguments)...);
  }

 private:
  template <typename T>
  static auto narrowed(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_same_v<T, char>) {
      return value;
    } else {
      return static_cast<int>(value);
    }
  }
  template <typename T>
  static const void* reference(const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      return value;
    } else {
      return &value;
    }
  }
  /// The lengths of up to four strings come last.
  template <typename... Values>
  void call(const Values&... values) const {
    using Length = std::size_t;
    using Entry = void (*)(decltype(reference(values))..., Length, Length, Length, Length);
    reinterpret_cast<Entry>(entry_)(reference(values)..., 1, 1, 1, 1);
  }

  void* entry_ = nullptr;
};

struct HostBlas {
  /// For a real type, `herk` is syrk.
  struct Routines {
    FortranRoutine gemm, gemv, trsm, herk, laswp, getrf, getrs, potrf, potrs;
  };

  [[nodiscard]] const Routines& of(wire::Number type) const { return routines[static_cast<std::size_t>(type)]; }

  /// The file that has BLAS.
  const char* name;
  /// False for what may be the reference BLAS, which is slower than a portable kernel.
  bool is_tuned;
  std::array<Routines, 4> routines;
};

/// Loads the libraries at the first call. Null if there are none.
const HostBlas* host_blas();

/// Sets the environment that those libraries read as they load, so call it before any thread starts. They get the
/// kernels that suit the processor, and unless `own_threads`, work on the caller's thread alone.
void configure_host_blas(bool own_threads);

}  // namespace tandem::daemon
