#pragma once

#include <string>
#include <vector>

namespace tandem::v1 {
class ProgramSource;
}

namespace tandem::kernels {

/// The program's OpenCL build options as arguments for clang's front end. Throws InvalidOption, naming it, for any
/// other option.
std::vector<std::string> clang_arguments_for_options(const v1::ProgramSource& source);

}  // namespace tandem::kernels
