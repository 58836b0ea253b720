// oneMath under its former name.
#pragma once

#include <oneapi/math.hpp>

namespace oneapi {
namespace mkl = math;  // NOLINT(misc-unused-alias-decls)
}  // namespace oneapi
