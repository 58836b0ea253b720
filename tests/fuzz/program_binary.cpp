// Program binaries, as they are and with their checksum made right.
#include "wire/program_binary.hpp"

#include "support/hash.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  std::string bytes(input.substr(std::min<std::size_t>(input.size(), 1)));
  if (input.starts_with('+')) {
    bytes += support::sha256(bytes);
  }
  const wire::ProgramBinary binary = wire::unpack_binary(bytes);
  require(binary.is_spir ? binary.bitcode == bytes : wire::pack_binary(binary.product, binary.bitcode) == bytes);
}
