// clang++'s command line, sorted by which step of a SYCL build each argument is for.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace tandem::driver {

using Words = std::vector<std::string>;

enum class Role {
  both_passes,
  host_pass,  ///< Debugging, optimisation, instrumentation, dependency files: nothing that kernels should see.
  device_pass,
  linker,      ///< A library or a flag whose place among the inputs matters.
  cpp_source,  ///< May hold kernels.
  other_input,
};

struct Argument {
  Role role;
  /// An input's last word is its path, after any -x that applies to it.
  Words words;
};

enum class Goal {
  program,
  object,
  assembly,
  no_code,  ///< Preprocessing, dependencies or a syntax check.
};

/// What the host code is for.
enum class System { native, windows };

struct CommandLine {
  /// In their order, without -o, -x and the flags that only this driver takes.
  std::vector<Argument> arguments;
  Goal goal = Goal::program;
  System system = System::native;
  std::string output;
  bool sycl = false;
  /// Whether a shared library can be among what is linked.
  bool links_dynamically = true;
  bool writes_dependencies = false;
  bool names_dependency_file = false;
  bool names_dependency_target = false;
  /// From --save-device-code=FILE.
  std::string device_code_file;
};

/// Expands response files. Throws if the arguments cannot work; what clang++ will refuse anyway is left to it.
CommandLine parse_command_line(std::span<const char* const> given);

}  // namespace tandem::driver
