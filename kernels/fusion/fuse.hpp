#pragma once

#include <string>

namespace tandem::kernels {

class PortableKernel;

/// Takes a serialised FuseRequest. Throws if a part is not of the form that its rewritten accesses need.
PortableKernel fuse_kernels(const std::string& serialised_request);

}  // namespace tandem::kernels
