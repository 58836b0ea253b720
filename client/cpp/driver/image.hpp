#pragma once

#include <filesystem>
#include <string>

#include "client/cpp/driver/command_line.hpp"

namespace tandem::driver {

/// Replaces the device pass's IR by the bitcode of what kernels and SYCL_EXTERNAL functions reach, and returns assembly
/// that defines `__tandem_image` for it (see sycl/detail/kernel_entry.hpp). Throws if that code does what a kernel
/// cannot. The image holds the code twice: with line tables for checked jobs, and without, so that
/// moving a line changes no key in the server's cache.
///
/// Each SYCL_EXTERNAL function gives the image a further, global name, by which the images that call the function refer
/// to it. So the ordinary linker finds device code across objects and libraries, or reports it missing.
std::string image_assembly(const std::filesystem::path& bitcode, System system);

/// Assembly that reads more assembly from `file`.
std::string include_directive(const std::filesystem::path& file);

}  // namespace tandem::driver
