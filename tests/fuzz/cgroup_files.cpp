// A process's files cgroup and mountinfo, with a bar between them.
#include "daemon/launcher/cgroup_tree.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  const std::size_t bar = input.find('|');
  require(!daemon::locate_cgroup(input.substr(0, bar), input.substr(bar + 1)).folders().empty());
}
