#pragma once

#include <stdexcept>
#include <string>

#include "tandem/v1/commands.pb.h"

namespace tandem::client {

class Error : public std::runtime_error {
 public:
  Error(v1::ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] v1::ErrorCode code() const { return code_; }

 private:
  v1::ErrorCode code_;
};

/// The server did not answer, so a call may or may not have been carried out.
class Unreachable : public Error {
 public:
  explicit Unreachable(const std::string& message) : Error(v1::ERROR_CODE_CONNECTION, message) {}
};

}  // namespace tandem::client
