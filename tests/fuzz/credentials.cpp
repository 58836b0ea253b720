// The file of remote users' credentials.
#include "daemon/front/identity/credentials.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) { daemon::parse_credentials(input, "file"); }
