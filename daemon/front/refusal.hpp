#pragma once

#include <grpcpp/support/status_code_enum.h>

#include <stdexcept>
#include <string>

namespace tandem::daemon {

/// Why a client's request is not carried out. The client gets the code and the message.
class Refusal : public std::runtime_error {
 public:
  Refusal(grpc::StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] grpc::StatusCode code() const { return code_; }

 private:
  grpc::StatusCode code_;
};

/// A request that no wait would help.
class Impossible : public Refusal {
 public:
  using Refusal::Refusal;
};

}  // namespace tandem::daemon
