// A remote user's profile.
#include "client/cpp/core/profile.hpp"

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  const v1::Profile profile = client::parse_profile(input, "file");
  require(client::parse_profile(client::to_json(profile), "file").SerializeAsString() == profile.SerializeAsString());
}
