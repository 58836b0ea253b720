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
///
/// The reader never has one of the low numbers under which a child expects a descriptor: before glibc 2.29, posix_spawn
/// cannot pass one on under the number that it has already.
inline Pipe make_pipe() {
  std::array<int, 2> ends{};
  check_errno(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
  Pipe pipe{Descriptor(ends[0]), Descriptor(ends[1])};
  constexpr int least_reader = 10;
  pipe.reader = Descriptor(check_errno(fcntl(ends[0], F_DUPFD_CLOEXEC, least_reader), "cannot create a pipe"));
  return pipe;
}

}  // namespace tandem::support
