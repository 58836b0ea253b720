#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "daemon/devices/device.hpp"
#include "support/mapping.hpp"

namespace tandem::daemon {

/// What one launch prints. Used inside the Monitor.
class Printout {
 public:
  static constexpr std::size_t most_text_bytes = std::size_t{64} << 20;

  /// Gives a launch whose kernel prints its buffer, in the device's own memory if that is not null. Throws
  /// std::runtime_error if there is no room.
  Printout(KernelLaunch& launch, DeviceMemory* memory);
  Printout(const Printout&) = delete;
  Printout& operator=(const Printout&) = delete;
  ~Printout();

  /// Brings the buffer to the host if the launch succeeded, and passes its outcome on unless that fails.
  void fetch(Outcome launched, Completion done);

  struct Printed {
    /// If some output did not fit, a last line says so.
    std::string text;
    /// Describes the first assertion that failed, if any did.
    std::string failure;
  };
  /// Once fetched.
  [[nodiscard]] Printed printed() const;

 private:
  [[nodiscard]] std::byte* buffer() const;

  std::shared_ptr<const kernels::PortableKernel> kernel_;
  support::Mapping pages_;
  DeviceMemory* memory_;
  DeviceAddress device_address_;
};

}  // namespace tandem::daemon
