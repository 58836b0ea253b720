#include "client/cpp/core/text.hpp"

#include <google/protobuf/stubs/common.h>

#include <cstdio>

namespace tandem::client {

std::string as_utf8(std::string text) {
  // Protocol Buffers' own test, so that both agree on what is valid.
  using google::protobuf::internal::UTF8SpnStructurallyValid;
  for (std::size_t valid = 0;;) {
    valid += UTF8SpnStructurallyValid({text.data() + valid, text.size() - valid});
    if (valid == text.size()) {
      return text;
    }
    text[valid] = '?';
  }
}

void report(std::string_view message) {
  std::fprintf(stderr, "tandem: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tandem::client
