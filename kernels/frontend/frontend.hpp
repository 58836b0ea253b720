// From what a client sends to kernels in portable form. Both steps throw a message meant for the kernel's author.
#pragma once

#include <set>
#include <stdexcept>
#include <string>

#include "kernels/compile.pb.h"

namespace tandem::kernels {

class InvalidOption : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Compiles, translates or links a program, and lists an executable's kernels. No kernel is optimised yet, since few
/// may ever run. Even if it throws, `missing_files` gains the paths where #include looked in vain. With `keep_lines`,
/// OpenCL C gets line tables.
BuiltProgram build_program(const v1::ProgramSource& source, std::set<std::string>* missing_files = nullptr,
                           bool keep_lines = false);

/// Takes one kernel from a built program, in the form that portable/form.hpp describes. If `checked`, it tests
/// its accesses as portable/checks.hpp says.
PortableKernel extract_kernel(const ExtractRequest& request, bool checked = false);

}  // namespace tandem::kernels
