#include "client/cpp/core/text.hpp"

#include <google/protobuf/stubs/common.h>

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

}  // namespace tandem::client
