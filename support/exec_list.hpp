#pragma once

#include <string>
#include <vector>

namespace tandem::support {

/// Arguments or environment entries as execve takes them. The pointers lead into `strings`.
inline std::vector<char*> exec_list(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace tandem::support
