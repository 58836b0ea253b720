// The kernel attributes that make demands on a launch. clang does not know them, so tandem-c++ rewrites them into
// annotations (driver/attributes.hpp). The hints need nothing.
#pragma once

#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-attributes"
#endif

#ifdef __SYCL_DEVICE_ONLY__

namespace sycl::detail {

// A call to one of these stands for the attribute where a declaration's own cannot go, as after a lambda's parameters.
template <auto... Sizes>
[[clang::annotate("reqd_work_group_size", Sizes...)]] constexpr void note_reqd_work_group_size() {}
template <auto Size>
[[clang::annotate("reqd_sub_group_size", Size)]] constexpr void note_reqd_sub_group_size() {}
template <auto... Aspects>
[[clang::annotate("device_has", Aspects...)]] constexpr void note_device_has() {}

}  // namespace sycl::detail

// Rewriting takes a further run of clang, so the driver does it only when it sees this error.
#ifndef TANDEM_REWRITES_ATTRIBUTES
#define TANDEM_ASK_FOR_REWRITING _Pragma("GCC error \"TANDEM_REWRITES_ATTRIBUTES is needed\"")
#define reqd_work_group_size(...) TANDEM_ASK_FOR_REWRITING
#define reqd_sub_group_size(...) TANDEM_ASK_FOR_REWRITING
#define device_has(...) TANDEM_ASK_FOR_REWRITING
#endif

#endif
