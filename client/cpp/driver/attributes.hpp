// SYCL's kernel attributes, which clang does not know. See also sycl/detail/attributes.hpp.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tandem::driver {

/// A device pass that meets such an attribute fails with an error that names this macro, unless it is defined.
inline constexpr std::string_view rewriting_macro = "TANDEM_REWRITES_ATTRIBUTES";

/// Turns the attributes in preprocessed C++ into annotations that reach the bitcode. Every line keeps its number.
std::string rewrite_attributes(const std::string& source);

/// A clang::annotate on a function.
struct Annotation {
  llvm::Function* function;
  std::string text;
  std::vector<std::uint64_t> values;
};

std::vector<Annotation> annotations_of(llvm::Module& module);

/// As in sycl/detail/kernel_entry.hpp.
struct KernelDemands {
  std::array<std::uint64_t, 3> group_size{};
  std::uint64_t sub_group_size = 0;
  std::uint64_t aspects = 0;

  /// Throws if the attribute's arguments are wrong.
  void add(const Annotation& annotation);
  bool operator==(const KernelDemands&) const = default;
};

}  // namespace tandem::driver
