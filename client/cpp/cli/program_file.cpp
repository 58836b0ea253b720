#include "client/cpp/cli/program_file.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace tandem::client::cli {

v1::ProgramSource opencl_source(std::string_view text, const std::filesystem::path& file, std::size_t line) {
  v1::ProgramSource source;
  source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  source.set_content(fmt::format("#line {} {:?}\n{}", line, file.string(), support::without_byte_order_mark(text)));
  if (file.has_parent_path()) {
    source.add_options("-I" + file.parent_path().string());
  }
  return source;
}

}  // namespace tandem::client::cli
