// An array's file.
#include "client/cpp/cli/detached/npy.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  namespace cli = client::cli;
  const cli::StoredArray array = cli::parse_npy(input);
  const std::string data = cli::plain_data(array);
  require(cli::parse_npy(cli::npy_header(array.type) + data).type == array.type);
  cli::convert(data, array.type.element, *cli::ElementType::named("int16"));
}
