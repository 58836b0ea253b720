#pragma once

#include <cstdint>

namespace tandem::kernels {

/// `opencl` is any GPU behind an OpenCL driver.
enum class Vendor : std::uint8_t { amd, nvidia, opencl };

/// The scope that the portable form calls "workgroup".
constexpr const char* group_scope(Vendor vendor) { return vendor == Vendor::amd ? "workgroup" : "block"; }

/// The scope that the portable form calls "device".
constexpr const char* device_scope(Vendor vendor) { return vendor == Vendor::amd ? "agent" : "device"; }

}  // namespace tandem::kernels
