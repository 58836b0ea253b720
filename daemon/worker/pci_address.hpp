#pragma once

#include <algorithm>
#include <string_view>

namespace tandem::daemon {

/// As sysfs spells it: "0000:c1:00.0".
inline bool is_pci_address(std::string_view text) {
  return std::ranges::equal(text, std::string_view("xxxx:xx:xx.x"), [](char letter, char pattern) {
    return pattern == 'x' ? std::string_view("0123456789abcdef").find(letter) != std::string_view::npos
                          : letter == pattern;
  });
}

}  // namespace tandem::daemon
