#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "client/cpp/cli/detached/npy.hpp"
#include "client/cpp/core/detached/parcel.hpp"

namespace tandem::client::cli {

/// What a job file says of an input, beside its name.
struct WantedArray {
  std::optional<ElementType> element;
  std::optional<Shape> shape;
};

/// Reads the files that arrays start from. One that the members of a sweep share is converted and hashed once. Calls
/// throw std::runtime_error naming the file.
class InputFiles {
 public:
  /// An .npy file says what it holds, and any other is raw.
  static ArrayType type_of(const std::filesystem::path& file, const WantedArray& wanted);
  /// Little-endian, in C order, and of the wanted type.
  const Payload& payload(const std::filesystem::path& file, const WantedArray& wanted);

  /// Lets go of those that have not been asked for since the last call.
  void forget_unused();

 private:
  using Payloads = std::map<std::pair<std::filesystem::path, std::string>, Payload>;
  Payloads current_;
  Payloads earlier_;
};

}  // namespace tandem::client::cli
