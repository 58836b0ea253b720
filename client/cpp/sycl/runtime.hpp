// The library's way to the client core.
#pragma once

#include <sycl/detail/kernel_entry.hpp>
#include <sycl/device.hpp>

#include "client/cpp/core/job.hpp"

namespace sycl::detail {

namespace client = ::tandem::client;
namespace v1 = ::tandem::v1;

struct ContextState {
  std::vector<device> devices;
  async_handler handler;
};

/// The process's job, opened on first use. It outlives every static object. Throws sycl::exception.
client::Job& job();

exception to_exception(const client::Error& error);

/// Calls `action`, turning the client core's errors into SYCL's.
template <typename Action>
auto translate_errors(const Action& action) {
  try {
    return action();
  } catch (const client::Error& error) {
    throw to_exception(error);
  }
}

/// Prints a failure that cannot be thrown.
void report(const std::string& message);

/// The kernel on the server. The first call for any kernel of an image sends that image.
const client::Kernel& load_kernel(KernelEntry& entry);

const v1::Device& describe(const device& listed);

}  // namespace sycl::detail
