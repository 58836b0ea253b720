#include "client/cpp/sycl/runtime.hpp"

#include <utility>

namespace sycl {
namespace detail {
namespace {

errc to_errc(v1::ErrorCode code) {
  switch (code) {
    case v1::ERROR_CODE_INVALID_ARGUMENT:
      return errc::invalid;
    case v1::ERROR_CODE_INVALID_RANGE:
      return errc::nd_range;
    case v1::ERROR_CODE_OUT_OF_MEMORY:
      return errc::memory_allocation;
    case v1::ERROR_CODE_BUILD:
      return errc::build;
    case v1::ERROR_CODE_UNSUPPORTED:
      return errc::feature_not_supported;
    default:
      return errc::runtime;
  }
}

class SyclCategory : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "sycl"; }

  [[nodiscard]] std::string message(int value) const override {
    static constexpr std::array names{"success",
                                      "runtime error",
                                      "kernel error",
                                      "accessor error",
                                      "invalid nd_range",
                                      "event error",
                                      "invalid kernel argument",
                                      "build error",
                                      "invalid use",
                                      "memory allocation failed",
                                      "platform error",
                                      "profiling error",
                                      "feature not supported",
                                      "kernel not supported",
                                      "backend mismatch"};
    return value >= 0 && std::cmp_less(value, names.size()) ? names.at(value) : "unknown SYCL error";
  }
};

}  // namespace

client::Job& job() {
  static const auto* const shared = new std::shared_ptr(translate_errors(client::Job::shared));
  return **shared;
}

exception to_exception(const client::Error& error) { return {to_errc(error.code()), error.what()}; }

void fail(errc code, const char* what) { throw exception(code, what); }

}  // namespace detail

const std::error_category& sycl_category() noexcept {
  static const detail::SyclCategory category;
  return category;
}

exception::exception(std::error_code code, const std::string& what)
    : code_(code), what_(std::make_shared<const std::string>(what.empty() ? code.message() : what)) {}

exception::exception(int value, const std::error_category& category, const std::string& what)
    : exception(std::error_code(value, category), what) {}

exception::exception(const context& origin, std::error_code code, const std::string& what) : exception(code, what) {
  context_ = std::make_shared<const context>(origin);
}

exception::exception(const context& origin, int value, const std::error_category& category, const std::string& what)
    : exception(origin, std::error_code(value, category), what) {}

const char* exception::what() const noexcept { return what_->c_str(); }

context exception::get_context() const {
  if (!has_context()) {
    detail::fail(errc::invalid, "the exception has no context");
  }
  return *context_;
}

}  // namespace sycl
