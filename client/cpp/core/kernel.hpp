#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "client/cpp/core/job.hpp"

namespace tandem::client {

class Kernel {
 public:
  Kernel(std::shared_ptr<Program> program, std::string name);

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Null until the build's result has arrived, and if it has no such kernel.
  [[nodiscard]] const v1::KernelSignature* signature() const;
  /// What its author would call it. Waits for the build.
  [[nodiscard]] const std::string& display_name() const;

 private:
  const std::shared_ptr<Program> program_;
  const std::string name_;
  const std::uint64_t id_;
  mutable std::atomic<const v1::KernelSignature*> signature_ = nullptr;
};

/// Throws Error if the launch breaks a limit of the device, or the kernel's signature where that is known.
void check_launch(const Launch& launch, const v1::Device& device);

}  // namespace tandem::client
