#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "kernels/abi.hpp"

namespace tandem::daemon {

/// Memory that one thread reuses from call to call. What no kernel touches takes no pages.
class Workspace {
 public:
  void* at_least(std::size_t bytes) {
    if (const std::size_t needed = bytes / sizeof(Block) + 1; count_ < needed) {
      blocks_ = std::make_unique_for_overwrite<Block[]>(needed);
      count_ = needed;
    }
    return blocks_.get();
  }

 private:
  struct alignas(kernels::block_alignment) Block {
    std::array<std::byte, kernels::block_alignment> bytes;
  };
  std::unique_ptr<Block[]> blocks_;
  std::size_t count_ = 0;
};

}  // namespace tandem::daemon
