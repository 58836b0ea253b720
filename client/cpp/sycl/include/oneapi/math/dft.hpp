#pragma once

#include <oneapi/math/exceptions.hpp>
#include <oneapi/math/types.hpp>
#include <optional>
#include <sycl/vec.hpp>

namespace oneapi::math {
namespace dft {

enum class precision { SINGLE, DOUBLE };
enum class domain { REAL, COMPLEX };

enum class config_param {
  FORWARD_DOMAIN,
  DIMENSION,
  LENGTHS,
  PRECISION,
  FORWARD_SCALE,
  BACKWARD_SCALE,
  NUMBER_OF_TRANSFORMS,
  COMPLEX_STORAGE,
  REAL_STORAGE,
  CONJUGATE_EVEN_STORAGE,
  PLACEMENT,
  FWD_DISTANCE,
  BWD_DISTANCE,
  WORKSPACE,
  WORKSPACE_PLACEMENT,
  WORKSPACE_EXTERNAL_BYTES,
  ORDERING,
  PACKED_FORMAT,
  COMMIT_STATUS,
  FWD_STRIDES,
  BWD_STRIDES,
};

enum class config_value {
  COMMITTED,
  UNCOMMITTED,
  COMPLEX_COMPLEX,
  REAL_COMPLEX,
  REAL_REAL,
  INPLACE,
  NOT_INPLACE,
  ORDERED,
  BACKWARD_SCRAMBLED,
  ALLOW,
  AVOID,
  NONE,
  CCE_FORMAT,
  WORKSPACE_AUTOMATIC,
  WORKSPACE_EXTERNAL,
};

}  // namespace dft

namespace detail {

/// All of a dft::descriptor but its types. Changes take effect at the next commit.
class Descriptor {
  using Parameter = dft::config_param;
  using Value = dft::config_value;

 public:
  struct Layout {
    /// An offset, and then one for each dimension.
    std::vector<std::int64_t> strides;
    std::int64_t distance = 1;
    double scale = 1;
  };
  struct Settings {
    /// That of the forward domain.
    Element type;
    std::vector<std::int64_t> lengths;
    std::int64_t transforms = 1;
    Layout forward = {};
    Layout backward = {};
    Value placement = Value::INPLACE;
    Value workspace = Value::ALLOW;
    Value workspace_placement = Value::WORKSPACE_AUTOMATIC;
  };

  Descriptor(Element type, std::vector<std::int64_t> lengths);

  template <typename Number, sycl::detail::Requires<std::is_arithmetic_v<Number>> = 0>
  void set_value(Parameter parameter, Number value) {
    set_number(parameter, static_cast<std::int64_t>(std::is_integral_v<Number> ? value : 0), static_cast<double>(value),
               std::is_integral_v<Number>);
  }
  void set_value(Parameter parameter, Value value);
  void set_value(Parameter parameter, const std::int64_t* values);
  void set_value(Parameter parameter, const std::vector<std::int64_t>& values);

  void get_value(Parameter parameter, std::int64_t* values) const;
  void get_value(Parameter parameter, std::vector<std::int64_t>* values) const;
  void get_value(Parameter parameter, double* value) const;
  void get_value(Parameter parameter, float* value) const;
  void get_value(Parameter parameter, Value* value) const;
  void get_value(Parameter parameter, dft::domain* value) const;
  void get_value(Parameter parameter, dft::precision* value) const;

  void commit(sycl::queue& queue);
  /// Devices find their own, and WORKSPACE_EXTERNAL_BYTES is 0.
  void set_workspace(Memory /*workspace*/) {}

  /// For the implementation. In place if there is no `output`.
  sycl::event compute(bool backward, Memory input, std::optional<Memory> output, Events after);

 private:
  struct Committed {
    sycl::queue queue;
    Settings settings;
  };

  void set_number(Parameter parameter, std::int64_t whole, double real, bool is_whole);

  Settings settings_;
  std::optional<Committed> committed_;
};

template <typename Floating, typename T>
Memory checked_data(Memory memory) {
  static_assert(std::is_same_v<std::remove_const_t<T>, Floating> ||
                    std::is_same_v<std::remove_const_t<T>, std::complex<Floating>> ||
                    std::is_same_v<std::remove_const_t<T>, sycl::vec<Floating, 2>>,
                "the data does not have the descriptor's precision");
  return memory;
}

}  // namespace detail

namespace dft {

template <precision Precision, domain Domain>
class descriptor : public detail::Descriptor {
  using Floating = std::conditional_t<Precision == precision::SINGLE, float, double>;
  using Forward = std::conditional_t<Domain == domain::REAL, Floating, std::complex<Floating>>;

 public:
  descriptor(std::vector<std::int64_t> lengths) : Descriptor(detail::number_of<Forward>(), std::move(lengths)) {}
  descriptor(std::initializer_list<std::int64_t> lengths) : descriptor(std::vector(lengths)) {}
  descriptor(std::int64_t length) : descriptor({length}) {}

  // For the implementation.
  template <typename T>
  static detail::Memory data(T* pointer) {
    return detail::checked_data<Floating, T>(pointer);
  }
  template <typename T>
  static detail::Memory data(const sycl::buffer<T, 1>& whole) {
    return detail::checked_data<Floating, T>(whole);
  }
};

template <typename Plan, typename T>
sycl::event compute_forward(Plan& plan, T* data, const std::vector<sycl::event>& dependencies = {}) {
  return plan.compute(false, Plan::data(data), std::nullopt, dependencies);
}
template <typename Plan, typename In, typename Out>
sycl::event compute_forward(Plan& plan, In* input, Out* output, const std::vector<sycl::event>& dependencies = {}) {
  return plan.compute(false, Plan::data(input), Plan::data(output), dependencies);
}
template <typename Plan, typename T>
void compute_forward(Plan& plan, sycl::buffer<T, 1>& data) {
  plan.compute(false, Plan::data(data), std::nullopt, {});
}
template <typename Plan, typename In, typename Out>
void compute_forward(Plan& plan, sycl::buffer<In, 1>& input, sycl::buffer<Out, 1>& output) {
  plan.compute(false, Plan::data(input), Plan::data(output), {});
}

template <typename Plan, typename T>
sycl::event compute_backward(Plan& plan, T* data, const std::vector<sycl::event>& dependencies = {}) {
  return plan.compute(true, Plan::data(data), std::nullopt, dependencies);
}
template <typename Plan, typename In, typename Out>
sycl::event compute_backward(Plan& plan, In* input, Out* output, const std::vector<sycl::event>& dependencies = {}) {
  return plan.compute(true, Plan::data(input), Plan::data(output), dependencies);
}
template <typename Plan, typename T>
void compute_backward(Plan& plan, sycl::buffer<T, 1>& data) {
  plan.compute(true, Plan::data(data), std::nullopt, {});
}
template <typename Plan, typename In, typename Out>
void compute_backward(Plan& plan, sycl::buffer<In, 1>& input, sycl::buffer<Out, 1>& output) {
  plan.compute(true, Plan::data(input), Plan::data(output), {});
}

}  // namespace dft
}  // namespace oneapi::math
