// What is particular to the CUDA driver.
#include <fmt/core.h>

#include <cstring>

#include "daemon/devices/gpu/driver.hpp"
#include "kernels/gpu/arguments.hpp"

namespace tandem::daemon::gpu {
namespace {

class Cuda final : public Driver {
 public:
  explicit Cuda(void* library)
      : Driver(library, false,
               {.compute_units = 16,
                .clock_khz = 13,
                .cache_bytes = 38,
                .local_memory_bytes = 8,
                .max_group_size = 1,
                .max_group_extent_x = 2,
                .lanes = 10}) {
    if (constexpr int first_with_ptx_78 = 11'080; version_ < first_with_ptx_78) {
      throw std::runtime_error(fmt::format("this driver is for CUDA {}, and Tandem needs 11.8 or later", version()));
    }
    require(retain_context_, "cuDevicePrimaryCtxRetain");
    require(release_context_, "cuDevicePrimaryCtxRelease_v2");
    require(set_context_, "cuCtxSetCurrent");
    require(write_word_, "cuStreamWriteValue32_v2");
    require(create_linker_, "cuLinkCreate_v2");
    require(add_to_linker_, "cuLinkAddData_v2");
    require(link_, "cuLinkComplete");
    require(destroy_linker_, "cuLinkDestroy");
  }

  [[nodiscard]] kernels::Target target(const v1::Device& device) const override {
    kernels::Target target;
    target.set_kind(kernels::TARGET_KIND_PTX);
    target.set_architecture(device.architecture());
    target.set_translate_addresses(true);
    return target;
  }

  /// A context has eight connections to its GPU.
  [[nodiscard]] std::size_t compute_streams() const override { return 6; }
  [[nodiscard]] bool has_quick_graphs() const override { return true; }

  [[nodiscard]] KernelNode kernel_node(FunctionHandle function, const GridShape& shape,
                                       void** parameters) const override {
    // The first version of CUDA_KERNEL_NODE_PARAMS.
    const struct {
      FunctionHandle function;
      GridShape shape;
      void** parameters;
      void** extra;
    } fields{function, shape, parameters, nullptr};
    KernelNode node{};
    std::memcpy(node.data(), &fields, sizeof fields);
    return node;
  }

  [[nodiscard]] std::string image_of(const std::string& binary) const override {
    constexpr int ptx = 1;
    constexpr const char* action = "compile the kernel's PTX";
    void* linker = nullptr;
    check(create_linker_(0, nullptr, nullptr, &linker), action);
    const std::unique_ptr<void, int (*)(void*)> owner(linker, destroy_linker_);
    check(add_to_linker_(linker, ptx, binary.c_str(), binary.size() + 1, "kernel", 0, nullptr, nullptr), action);
    void* image = nullptr;
    std::size_t bytes = 0;
    check(link_(linker, &image, &bytes), action);
    return {static_cast<const char*>(image), bytes};
  }

  bool enqueue_signal(StreamHandle stream, void* word, std::uint32_t value) const override {
    return write_word_(stream, word, value, 0) == status::success;
  }

  std::intptr_t open(int ordinal) override {
    std::intptr_t context = 0;
    check(retain_context_(&context, device_handle(ordinal)), "open the GPU");
    return context;
  }

  void close(int ordinal) override {
    if (int handle = 0; (*this)->get_device(&handle, ordinal) == status::success) {
      release_context_(handle);
    }
  }

  void make_current(std::intptr_t opened) const override { set_context_(opened); }

 private:
  [[nodiscard]] std::string version() const { return fmt::format("{}.{}", version_ / 1000, version_ % 1000 / 10); }

  void identify(int ordinal, v1::Device& device) const override {
    constexpr int major_capability = 75;
    constexpr int minor_capability = 76;
    const unsigned capability = 10 * attribute(major_capability, ordinal) + attribute(minor_capability, ordinal);
    if (capability < kernels::oldest_nvidia_capability) {
      throw std::runtime_error(fmt::format("it is an sm_{}, and Tandem needs sm_{} or later", capability,
                                           kernels::oldest_nvidia_capability));
    }
    device.set_architecture(fmt::format("sm_{}", capability));
    device.set_vendor("NVIDIA");
    device.set_vendor_id(0x10de);
    device.set_driver("cuda");
    device.set_driver_version(version());
  }

  int (*retain_context_)(std::intptr_t*, int) = nullptr;
  int (*release_context_)(int) = nullptr;
  int (*set_context_)(std::intptr_t) = nullptr;
  int (*write_word_)(StreamHandle, void*, std::uint32_t, unsigned) = nullptr;
  int (*create_linker_)(unsigned, int*, void**, void**) = nullptr;
  int (*add_to_linker_)(void*, int, const void*, std::size_t, const char*, unsigned, int*, void**) = nullptr;
  int (*link_)(void*, void**, std::size_t*) = nullptr;
  int (*destroy_linker_)(void*) = nullptr;
};

}  // namespace

std::unique_ptr<Driver> bind_cuda(void* library) { return std::make_unique<Cuda>(library); }

}  // namespace tandem::daemon::gpu
