// When a credential is to expire.
#include "client/cpp/cli/expiry.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) { client::cli::parse_expiry(std::string(input), 1'800'000'000); }
