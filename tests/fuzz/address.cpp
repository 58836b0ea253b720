// HOST:PORT, which profiles and requests for them carry.
#include "daemon/front/sockets.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  if (const auto address = daemon::TcpAddress::parse(input)) {
    require(daemon::TcpAddress::parse(address->text())->text() == address->text());
  }
}
