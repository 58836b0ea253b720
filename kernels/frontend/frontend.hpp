// From what a client sends to kernels in portable form. Both steps throw a message meant for the kernel's author.
#pragma once

#include "kernels/compile.pb.h"

namespace tandem::kernels {

/// Compiles or checks a program and lists its kernels. No kernel is optimised yet, since few may ever run.
BuiltProgram build_program(const v1::ProgramSource& source);

/// Takes one kernel from a built program, in the form that portable/form.hpp describes.
PortableKernel extract_kernel(const ExtractRequest& request);

}  // namespace tandem::kernels
