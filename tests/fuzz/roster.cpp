// A class's roster.
#include "client/cpp/cli/roster.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) { client::cli::parse_roster(input, "file"); }
