// The config file.
#include "daemon/front/config.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  const daemon::Config config = daemon::parse_config(input, "file");
  require(config.max_jobs > 0 && config.lease.count() > 0 && config.job_memory_bytes > 0);
}
