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

}  // namespace tandem::client
