// The files that a compilation sees, and those that it would have liked to.
#pragma once

#include <llvm/ADT/IntrusiveRefCntPtr.h>

#include <memory>
#include <set>
#include <string>

namespace clang {
class PPCallbacks;
class Preprocessor;
}  // namespace clang

namespace llvm::vfs {
class FileSystem;
}

namespace tandem::v1 {
class ProgramSource;
}

namespace tandem::kernels {

inline constexpr const char* main_file = "program.cl";

/// The program as `main_file`, its includes, and clang's header in /clang. Throws if two have one name.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const v1::ProgramSource& source);

/// Adds to `missing` each path at which #include or __has_include would have found a file, had there been one.
std::unique_ptr<clang::PPCallbacks> watch_includes(clang::Preprocessor& preprocessor, std::set<std::string>& missing);

}  // namespace tandem::kernels
