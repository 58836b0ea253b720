// The library's way to the client core.
#pragma once

#include <optional>
#include <sycl/device.hpp>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/text.hpp"

namespace sycl::detail {

namespace client = ::tandem::client;
namespace v1 = ::tandem::v1;

struct DeviceState {
  const v1::Device& listed;
  /// What the program takes it for.
  v1::DeviceKind kind;
  client::ComputeUnits units;
  // For a sub-device: its parent, and how that was divided.
  std::optional<device> parent = {};
  info::partition_property partition = info::partition_property::no_partition;
  info::partition_affinity_domain domain = info::partition_affinity_domain::not_applicable;
};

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

using client::report;

inline const v1::Device& describe(const device& listed) { return listed.state()->listed; }

/// The device at this position in the server's list.
device physical_device(std::uint32_t index);

}  // namespace sycl::detail
