// The list of a program's kernels, which is complete before its static objects are constructed.
#pragma once

#include <sycl/detail/kernel_entry.hpp>

namespace sycl::detail {

/// Stands in for the name of a kernel that was given none.
class Unnamed;

/// What a kernel_id refers to.
struct KernelName {
  /// Null if no kernel has the name. A function object that is launched in several ways has an entry for each.
  KernelEntry* entry = nullptr;
};

template <typename Name>
inline KernelName kernel_name;

/// Lists a kernel for as long as its library is loaded.
class Listing {
 public:
  Listing(KernelName& name, KernelEntry& entry);
  Listing(const Listing&) = delete;
  ~Listing();

  KernelName& name() const { return name_; }
  KernelEntry& entry() const { return entry_; }

 private:
  KernelName& name_;
  KernelEntry& entry_;
};

template <typename Name, typename Kernel>
struct Listed {
  static const Listing listing;
};

template <typename Name, typename Kernel>
[[gnu::init_priority(101)]] const Listing Listed<Name, Kernel>::listing{kernel_name<Name>, kernel_entry<Kernel>()};

}  // namespace sycl::detail
