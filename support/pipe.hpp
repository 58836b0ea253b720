#pragma once

#include <fcntl.h>

#include <array>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::support {

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

/// Neither end is inherited by a program that is started. Throws std::system_error.
inline Pipe make_pipe() {
  std::array<int, 2> ends{};
  check_errno(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace tandem::support
