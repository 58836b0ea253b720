#pragma once

#include <vector>

namespace tandem::support {

/// This process's descriptors from `first` up, as /proc shows them. One of them served the listing, and is closed.
std::vector<int> open_descriptors(int first);

/// As closefrom, which glibc has only from 2.34.
void close_descriptors_from(int first);

}  // namespace tandem::support
