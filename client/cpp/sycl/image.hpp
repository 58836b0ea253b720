// The device code in the program's objects, and the programs that the server builds from it.
#pragma once

#include <map>
#include <sycl/detail/kernel_entry.hpp>
#include <sycl/specialization.hpp>

#include "client/cpp/sycl/runtime.hpp"

namespace sycl::detail {

/// The specialisation constants that have been set.
using ConstantValues = std::map<const ConstantKey*, std::string>;

/// Null if the constant has not been set.
const std::string* find_value(const ConstantValues& values, const ConstantKey& key);

/// Whether the image, or one that it calls, reads the constant; or any constant if `key` is null.
bool reads_constant(const Image& image, const ConstantKey* key);

/// The first call for an image and the values that it reads sends it to the server. It lasts as long as the job.
const std::shared_ptr<client::Program>& load_program(Image& image, const ConstantValues& values);
const client::Kernel& load_kernel(KernelEntry& entry, const ConstantValues& values = {});

/// Waits for the build, and throws errc::build with the log if it fails.
const v1::ProgramBuilt& wait_for_build(client::Program& program, const context& owner);

}  // namespace sycl::detail
