// The whole compiler behind one call.
#pragma once

#include "kernels/compile.pb.h"

namespace tandem::kernels {

/// Builds a program, extracts a kernel or generates code, in this process. What goes wrong comes back as `failure`,
/// but LLVM may crash or hang on bad bitcode, so the daemon calls this in a process of its own.
CompileResponse compile(const CompileRequest& request);

}  // namespace tandem::kernels
