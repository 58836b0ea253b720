// Kernels' symbols, which clients choose.
#include "kernels/frontend/display_name.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) { kernels::display_name(std::string(input)); }
