#include "daemon/devices/gpu/library_table.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "wire/routines.hpp"

namespace tandem::daemon::gpu {
namespace {

/// A library that is never unloaded.
class Library {
 public:
  /// Takes the newest version.
  Library(std::string_view name, bool hip) {
    constexpr int newest_version = 14;
    for (int version = newest_version; version >= 0 && handle_ == nullptr; --version) {
      open(fmt::format("lib{}.so.{}", name, version));
    }
    if (handle_ == nullptr) {
      open(fmt::format("{}/lib{}.so", hip ? "/opt/rocm/lib" : "/usr/local/cuda/lib64", name));
    }
  }

  template <typename Function>
  void bind(Function*& function, const std::string& name) {
    function = handle_ != nullptr ? reinterpret_cast<Function*>(dlsym(handle_, name.c_str())) : nullptr;
    complete_ = complete_ && function != nullptr;
  }
  [[nodiscard]] bool is_complete() const { return complete_; }

  [[nodiscard]] std::filesystem::path folder() const {
    link_map* map = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
    return std::filesystem::path(map->l_name).parent_path();
  }

 private:
  void open(const std::string& file) { handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL); }

  void* handle_ = nullptr;
  bool complete_ = true;
};

/// rocBLAS aborts on a card for which it has no kernels. Those lie beside it, in files named for their architecture.
bool has_kernels(const Library& rocblas, const std::string& architecture) {
  std::error_code missing;
  return std::ranges::any_of(
      std::filesystem::recursive_directory_iterator(rocblas.folder() / "rocblas", missing),
      [&](const auto& entry) { return entry.path().filename().string().find(architecture) != std::string::npos; });
}

std::optional<BlasTable> load_blas(bool hip, const std::string& architecture) {
  constexpr int rocblas_operation_none = 111;
  Library library(hip ? "rocblas" : "cublas", hip);
  BlasTable table{};
  table.plain_form = hip ? rocblas_operation_none : 0;
  library.bind(table.create, hip ? "rocblas_create_handle" : "cublasCreate_v2");
  library.bind(table.destroy, hip ? "rocblas_destroy_handle" : "cublasDestroy_v2");
  library.bind(table.set_stream, hip ? "rocblas_set_stream" : "cublasSetStream_v2");
  for (std::size_t type = 0; type < table.routines.size(); ++type) {
    const auto name = [&](const char* amd, const char* nvidia) {
      return hip ? fmt::format("rocblas_{}{}", wire::number_letters[type], amd)
                 : fmt::format("cublas{}{}", "SDCZ"[type], nvidia);
    };
    library.bind(table.routines[type].gemm, name("gemm", "gemm_v2"));
    library.bind(table.routines[type].gemm_batch, name("gemm_strided_batched", "gemmStridedBatched"));
    library.bind(table.routines[type].gemv, name("gemv", "gemv_v2"));
  }
  return library.is_complete() && (!hip || has_kernels(library, architecture)) ? std::optional(table) : std::nullopt;
}

/// rocFFT compiles its kernels for whatever card there is.
std::optional<FftTable> load_fft(bool hip, const std::string& /*architecture*/) {
  const std::string prefix = hip ? "hipfft" : "cufft";
  Library library(prefix, hip);
  FftTable table{};
  library.bind(table.create, prefix + "Create");
  library.bind(table.destroy, prefix + "Destroy");
  library.bind(table.set_auto_allocation, prefix + "SetAutoAllocation");
  library.bind(table.make_plan, prefix + "MakePlanMany64");
  library.bind(table.set_work_area, prefix + "SetWorkArea");
  library.bind(table.set_stream, prefix + "SetStream");
  for (std::size_t kind = 0; const char* name : {"C2C", "R2C", "C2R", "Z2Z", "D2Z", "Z2D"}) {
    library.bind(table.execute[kind++], prefix + "Exec" + name);
  }
  return library.is_complete() ? std::optional(table) : std::nullopt;
}

template <typename Table>
const Table* table_for(const v1::Device& device, std::optional<Table> (*load)(bool, const std::string&)) {
  if (device.driver() != "hip" && device.driver() != "cuda") {
    return nullptr;
  }
  static std::mutex mutex;
  // Never destroyed: devices may still be at work when the process exits.
  static auto& tables = *new std::map<std::string, std::optional<Table>>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = tables.try_emplace(device.architecture());
  if (is_new) {
    entry->second = load(device.driver() == "hip", device.architecture());
  }
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace

const BlasTable* blas_table(const v1::Device& device) { return table_for(device, load_blas); }

const FftTable* fft_table(const v1::Device& device) { return table_for(device, load_fft); }

}  // namespace tandem::daemon::gpu
