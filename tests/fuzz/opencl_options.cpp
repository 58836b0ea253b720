// No build option may make clang load code or touch a file of its own accord.
#include "kernels/frontend/opencl_options.hpp"

#include "client/cpp/core/program_source.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  v1::ProgramSource source;
  client::add_options(source, input);
  for (const std::string& argument : kernels::clang_arguments_for_options(source)) {
    for (const char* harmful : {"-load", "-plugin", "-fpass-plugin", "-mllvm", "-o", "-include", "@"}) {
      require(!argument.starts_with(harmful));
    }
  }
}
