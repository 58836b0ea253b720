#include "client/cpp/cli/compile.hpp"

#include <fmt/format.h>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/program_source.hpp"
#include "client/cpp/core/server.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

/// Makes messages name the file.
std::string with_file_name(const std::filesystem::path& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string text = support::read_file(file);
  return fmt::format("#line 1 {:?}\n", file.string()) +
         text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

v1::ProgramSource source_of(const Compilation& compilation) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_product(compilation.as_binary ? v1::PRODUCT_EXECUTABLE : v1::PRODUCT_SPIRV);
  source.set_content(with_file_name(compilation.source));
  if (compilation.source.has_parent_path()) {
    source.add_options("-I" + compilation.source.parent_path().string());
  }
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
  Job job(choose_server(), "tandem compile");
  const std::shared_ptr<Program> program = job.build_with_files(std::move(source));
  const v1::ProgramBuilt& built = program->built();
  if (!built.succeeded()) {
    throw std::runtime_error(fmt::format("{} does not build:\n{}", compilation.source.string(), built.log()));
  }
  fmt::print(stderr, "{}", built.log());
  support::replace_file(compilation.output, built.binary(), 0644, /*durable=*/false);
}

}  // namespace tandem::client::cli
