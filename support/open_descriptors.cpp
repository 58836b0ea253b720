#include "support/open_descriptors.hpp"

#include <unistd.h>

#include <filesystem>
#include <string>

namespace tandem::support {

std::vector<int> open_descriptors(int first) {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (const int number = std::stoi(entry.path().filename()); number >= first) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

void close_descriptors_from(int first) {
  for (const int number : open_descriptors(first)) {
    close(number);
  }
}

}  // namespace tandem::support
