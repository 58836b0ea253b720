#include "kernels/library/name.hpp"

#include <llvm/Demangle/Demangle.h>

namespace tandem::kernels {

std::string library_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) {
    return std::string(symbol);
  }
  std::string name = llvm::demangle(symbol);
  for (const std::string_view qualifier : {" const", " volatile", " restrict", " _Atomic", " AS0"}) {
    for (std::size_t found = name.find(qualifier); found != std::string::npos; found = name.find(qualifier, found)) {
      name.erase(found, qualifier.size());
    }
  }
  return name;
}

}  // namespace tandem::kernels
