// AMD's own reader of code objects, through which HIP learns of a kernel.
#pragma once

#include <optional>
#include <string>

#include "tests/gpu/code_object.hpp"

namespace tandem::test {

/// The target, kernel, parameters and sizes that comgr finds. Nothing if it is too old to know `architecture`. Throws
/// if it cannot read the image or find the kernel's descriptor.
std::optional<CodeObject> read_with_comgr(const std::string& image, const std::string& architecture);

}  // namespace tandem::test
