// Program binaries, which people keep and ship.
//
// A binary holds LLVM bitcode for spir64 that calls OpenCL's built-ins by their standard names. It has no source and
// nothing of how Tandem runs kernels, and LLVM reads all its older bitcode, so it loads on any device and in any later
// version. In order, it has:
//
//    8 bytes  "TANDEMCL"
//    4 bytes  the version of this layout, little-endian: 1
//    4 bytes  the tandem.v1.Product, little-endian
//             the bitcode
//   64 bytes  the SHA-256 of all before, in hexadecimal
#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/commands.pb.h"

namespace tandem::wire {

struct ProgramBinary {
  v1::Product product = v1::PRODUCT_EXECUTABLE;
  std::string_view bitcode;
  /// The bytes were bare bitcode, as cl_khr_spir has it. That counts as an object.
  bool is_spir = false;
};

std::string pack_binary(v1::Product product, std::string_view bitcode);

/// The result points into `bytes`. Throws std::runtime_error, naming the cause, if they are damaged, too new or no
/// binary at all.
ProgramBinary unpack_binary(std::string_view bytes);

}  // namespace tandem::wire
