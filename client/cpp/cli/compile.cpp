#include "client/cpp/cli/compile.hpp"

#include <fmt/format.h>

#include "client/cpp/cli/program_file.hpp"
#include "client/cpp/core/job.hpp"
#include "client/cpp/core/program_source.hpp"
#include "client/cpp/core/server.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

v1::ProgramSource source_of(const Compilation& compilation) {
  v1::ProgramSource source = opencl_source(support::read_file(compilation.source), compilation.source);
  source.set_product(compilation.as_binary ? v1::PRODUCT_EXECUTABLE : v1::PRODUCT_SPIRV);
  for (const std::string& folder : compilation.include_folders) {
    source.add_options("-I" + folder);
  }
  for (const std::string& macro : compilation.macros) {
    source.add_options("-D" + macro);
  }
  add_options(source, compilation.options);
  return source;
}

}  // namespace

void compile(const Compilation& compilation) {
  if (std::error_code missing; std::filesystem::equivalent(compilation.source, compilation.output, missing)) {
    throw std::runtime_error(compilation.output.string() + " is the source file, and would be overwritten");
  }
  if (const auto status = std::filesystem::status(compilation.output); exists(status) && !is_regular_file(status)) {
    throw std::runtime_error(compilation.output.string() + " is not a plain file");
  }
  v1::ProgramSource source = source_of(compilation);
  Job job(choose_server(), "tandem compile", Purpose::build);
  const std::shared_ptr<Program> program = job.build_with_files(std::move(source));
  const v1::ProgramBuilt& built = program->built();
  if (!built.succeeded()) {
    throw std::runtime_error(fmt::format("{} does not build:\n{}", compilation.source.string(), built.log()));
  }
  fmt::print(stderr, "{}", built.log());
  support::replace_file(compilation.output, built.binary(), 0644, /*durable=*/false);
}

}  // namespace tandem::client::cli
