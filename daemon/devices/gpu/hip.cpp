// What is particular to HIP 5, 6 and 7.
#include <fmt/core.h>

#include <array>
#include <cstring>

#include "daemon/devices/gpu/hip_abi.hpp"

namespace tandem::daemon::gpu {
namespace {

constexpr int major_unit = 10'000'000;
constexpr int minor_unit = 100'000;

class Hip final : public Driver {
 public:
  explicit Hip(void* library) : Driver(library, true, hip::attributes) {
    if (const int major = version_ / major_unit; major < 5 || major > 7) {
      throw std::runtime_error(fmt::format("this is HIP {}, and Tandem knows HIP 5, 6 and 7", major));
    }
    require(set_device_, "hipSetDevice");
    require(set_device_flags_, "hipSetDeviceFlags");
    find(get_properties_, "hipGetDevicePropertiesR0600");
    if (get_properties_ == nullptr) {
      require(get_properties_, "hipGetDeviceProperties");
      architecture_offset_ = hip::old_architecture_offset;
    }
  }

  [[nodiscard]] kernels::Target target(const v1::Device& device) const override {
    kernels::Target target;
    target.set_kind(kernels::TARGET_KIND_AMDGPU);
    target.set_architecture(device.architecture());
    target.set_translate_addresses(true);
    // Runtimes before 6.1 do not know all of version 5's hidden arguments.
    target.set_amd_code_object_version(version_ >= 6 * major_unit + minor_unit ? 5 : 4);
    return target;
  }

  /// A process has four hardware queues on each GPU.
  [[nodiscard]] std::size_t compute_streams() const override { return 2; }
  /// HIP 5 launches a graph's kernels one by one.
  [[nodiscard]] bool has_quick_graphs() const override { return version_ >= 6 * major_unit + minor_unit; }

  [[nodiscard]] KernelNode kernel_node(FunctionHandle function, const GridShape& shape,
                                       void** parameters) const override {
    const hip::KernelNodeParameters fields{shape.block, nullptr, function, shape.blocks, parameters, shape.local_bytes};
    static_assert(sizeof fields == sizeof(KernelNode));
    KernelNode node{};
    std::memcpy(node.data(), &fields, sizeof fields);
    return node;
  }

  [[nodiscard]] std::string image_of(const std::string& binary) const override { return binary; }

  /// hipStreamWriteValue32 is marked as beta, and does not promise that earlier writes are visible first.
  bool enqueue_signal(StreamHandle /*stream*/, void* /*word*/, std::uint32_t /*value*/) const override { return false; }

  std::intptr_t open(int ordinal) override {
    constexpr unsigned block_instead_of_spinning = 0x4;
    check(set_device_(ordinal), "open the GPU");
    check(set_device_flags_(block_instead_of_spinning), "set up the GPU");
    return ordinal;
  }

  void close(int /*ordinal*/) override {}

  void make_current(std::intptr_t opened) const override { set_device_(static_cast<int>(opened)); }

 private:
  void identify(int ordinal, v1::Device& device) const override {
    alignas(std::max_align_t) std::array<char, 4096> properties{};
    check(get_properties_(properties.data(), ordinal), "get the GPU's properties");
    // Such as "gfx906:sramecc+:xnack-".
    const char* name = properties.data() + architecture_offset_;
    device.set_architecture(name, std::strcspn(name, ":"));
    if (!device.architecture().starts_with("gfx")) {
      throw std::runtime_error("HIP does not name the GPU's architecture");
    }
    device.set_vendor("AMD");
    device.set_vendor_id(0x1002);
    device.set_driver("hip");
    device.set_driver_version(
        fmt::format("{}.{}.{}", version_ / major_unit, version_ % major_unit / minor_unit, version_ % minor_unit));
  }

  int (*set_device_)(int) = nullptr;
  int (*set_device_flags_)(unsigned) = nullptr;
  int (*get_properties_)(void*, int) = nullptr;
  std::size_t architecture_offset_ = hip::r0600_architecture_offset;
};

}  // namespace

std::unique_ptr<Driver> bind_hip(void* library) { return std::make_unique<Hip>(library); }

}  // namespace tandem::daemon::gpu
