#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

namespace oneapi::math {

class exception : public std::exception {
 public:
  exception(const std::string& message) : message_(std::make_shared<const std::string>(message)) {}
  exception(const std::string& domain, const std::string& function, const std::string& info = {})
      : exception("oneMath: " + domain + "/" + function + (info.empty() ? "" : ": ") + info) {}

  const char* what() const noexcept override { return message_->c_str(); }

 private:
  // Shared, so that copying an exception cannot throw.
  std::shared_ptr<const std::string> message_;
};

struct invalid_argument : exception {
  using exception::exception;
};
struct unimplemented : exception {
  using exception::exception;
};
struct uninitialized : exception {
  using exception::exception;
};
struct computation_error : exception {
  using exception::exception;
};
struct device_bad_alloc : exception {
  using exception::exception;
};
// Never thrown, but programs catch them.
struct host_bad_alloc : exception {
  using exception::exception;
};
struct unsupported_device : exception {
  using exception::exception;
};

namespace lapack {

class exception {
 public:
  exception(const math::exception* origin, std::int64_t info, std::int64_t detail = 0)
      : origin_(*origin), info_(info), detail_(detail) {}

  /// As in LAPACK: minus the position of a wrong argument, or the order at which a factorisation broke down.
  std::int64_t info() const { return info_; }
  /// The size that a scratchpad should have had.
  std::int64_t detail() const { return detail_; }
  const char* what() const { return origin_.what(); }

 private:
  math::exception origin_;
  std::int64_t info_;
  std::int64_t detail_;
};

struct invalid_argument : math::invalid_argument, lapack::exception {
  invalid_argument(const std::string& function, const std::string& info, std::int64_t position = 0,
                   std::int64_t detail = 0)
      : math::invalid_argument("LAPACK", function, info), lapack::exception(this, position, detail) {}
  using math::invalid_argument::what;
};

struct computation_error : math::computation_error, lapack::exception {
  computation_error(const std::string& function, const std::string& info, std::int64_t code)
      : math::computation_error("LAPACK", function, info), lapack::exception(this, code) {}
  using math::computation_error::what;
};

}  // namespace lapack
}  // namespace oneapi::math
