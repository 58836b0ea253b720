#include "daemon/devices/libraries/host_blas.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <optional>
#include <string>

namespace tandem::daemon {
namespace {

struct Candidate {
  const char* blas;
  const char* lapack;
  bool is_tuned = true;
};

/// AMD's AOCL comes first.
constexpr Candidate candidates[] = {
    {"libblis.so", "libflame.so"},
    {"libblis-mt.so", "libflame.so"},
    {"libopenblas.so.0", "libopenblas.so.0"},
    {"libblis.so.4", "liblapack.so.3"},
    {"libblas.so.3", "liblapack.so.3", false},
};

std::optional<HostBlas> bind(const Candidate& candidate, void* blas, void* lapack) {
  HostBlas bound{candidate.blas, candidate.is_tuned, {}};
  bool complete = true;
  for (std::size_t type = 0; type < bound.routines.size(); ++type) {
    const auto find = [&](void* library, const char* name) {
      void* entry = dlsym(library, (wire::number_letters[type] + std::string(name) + '_').c_str());
      complete = complete && entry != nullptr;
      return FortranRoutine(entry);
    };
    bound.routines[type] = {find(blas, "gemm"),    find(blas, "gemv"),
                            find(blas, "trsm"),    find(blas, is_complex(wire::Number(type)) ? "herk" : "syrk"),
                            find(lapack, "laswp"), find(lapack, "getrf"),
                            find(lapack, "getrs"), find(lapack, "potrf"),
                            find(lapack, "potrs")};
  }
  return complete ? std::optional(bound) : std::nullopt;
}

std::optional<HostBlas> load() {
  for (const Candidate& candidate : candidates) {
    // Global, so that LAPACK calls this BLAS.
    void* blas = dlopen(candidate.blas, RTLD_LAZY | RTLD_GLOBAL);
    if (blas == nullptr) {
      continue;
    }
    void* lapack = dlopen(candidate.lapack, RTLD_LAZY | RTLD_LOCAL);
    if (const auto bound = lapack != nullptr ? bind(candidate, blas, lapack) : std::nullopt) {
      return bound;
    }
    if (lapack != nullptr) {
      dlclose(lapack);
    }
    dlclose(blas);
  }
  return std::nullopt;
}

}  // namespace

const HostBlas* host_blas() {
  static const std::optional<HostBlas> loaded = load();
  return loaded ? &*loaded : nullptr;
}

void configure_host_blas(bool own_threads) {
  if (!own_threads) {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    setenv("BLIS_NUM_THREADS", "1", 1);
  }
  // OpenBLAS goes by model numbers, and gives a processor that is newer than itself kernels for a far older one.
  if (__builtin_cpu_supports("avx512vl")) {
    setenv("OPENBLAS_CORETYPE", "SkylakeX", 1);
  } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    setenv("OPENBLAS_CORETYPE", __builtin_cpu_is("amd") ? "Zen" : "Haswell", 1);
  }
}

}  // namespace tandem::daemon
