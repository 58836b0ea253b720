// A job file, as far as it is checked without a server.
#include <sys/mman.h>

#include "client/cpp/cli/detached/packing.hpp"
#include "support/descriptor.hpp"
#include "support/files.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  const support::Descriptor memory(memfd_create("job", 0));
  support::write_all(memory.get(), input, "cannot write the job file");
  const client::cli::JobFile file("/proc/self/fd/" + std::to_string(memory.get()), {});
  const client::cli::Values values = file.values(file.member_count() - 1);
  require(file.label(values).find('/') == std::string::npos);
  client::cli::Packing(nullptr).check(file, values);
}
