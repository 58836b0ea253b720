#pragma once

#include <string>

namespace tandem::kernels {

/// What a kernel's author would call it: an OpenCL kernel's name, or a SYCL kernel's name or function object, such as
/// "Blur<float>" or "lambda in Pipeline::blur".
std::string display_name(const std::string& symbol);

}  // namespace tandem::kernels
