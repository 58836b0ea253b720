// A DFT descriptor's configuration.
#include <algorithm>
#include <oneapi/math/dft.hpp>

namespace oneapi::math::detail {
namespace {

using Parameter = dft::config_param;
using Value = dft::config_value;

[[noreturn]] void refuse(const char* function, const char* reason) { throw invalid_argument("DFT", function, reason); }

[[noreturn]] void refuse_setting() { refuse("set_value", "the parameter is read-only, or does not take this value"); }

template <typename T>
void give(bool suits, T* place, const T& value) {
  if (!suits || place == nullptr) {
    refuse("get_value", "the pointer is null, or not of the parameter's type");
  }
  *place = value;
}

bool is_real(Element type) { return type == Element::real32 || type == Element::real64; }

void check_lengths(const char* function, const std::vector<std::int64_t>& lengths) {
  if (lengths.empty() || std::ranges::min(lengths) < 1) {
    refuse(function, "there must be at least one length, and all must be positive");
  }
  if (lengths.size() > 3) {
    throw unimplemented("DFT", function, "a transform has at most 3 dimensions");
  }
}

/// Those of an array with no gaps but at the end of its rows.
std::vector<std::int64_t> packed_strides(const std::vector<std::int64_t>& lengths, std::int64_t row) {
  std::vector<std::int64_t> strides(lengths.size() + 1, 1);
  for (size_t axis = lengths.size() - 1; axis > 0; --axis) {
    if (__builtin_mul_overflow(strides[axis + 1], axis + 1 == lengths.size() ? row : lengths[axis], &strides[axis])) {
      refuse("descriptor", "the lengths are too large");
    }
  }
  strides[0] = 0;
  return strides;
}

/// For the parameters that have only one value here.
std::optional<Value> fixed_value(Parameter parameter) {
  switch (parameter) {
    case Parameter::COMPLEX_STORAGE:
    case Parameter::CONJUGATE_EVEN_STORAGE:
      return Value::COMPLEX_COMPLEX;
    case Parameter::REAL_STORAGE:
      return Value::REAL_REAL;
    case Parameter::ORDERING:
      return Value::ORDERED;
    case Parameter::PACKED_FORMAT:
      return Value::CCE_FORMAT;
    default:
      return std::nullopt;
  }
}

}  // namespace

Descriptor::Descriptor(Element type, std::vector<std::int64_t> lengths) : settings_{type, std::move(lengths)} {
  check_lengths("descriptor", settings_.lengths);
  // Real rows have room for their transforms.
  const std::int64_t row = std::min(settings_.lengths.back(), INT64_MAX / 2);
  settings_.forward.strides = packed_strides(settings_.lengths, is_real(type) ? row / 2 * 2 + 2 : row);
  settings_.backward.strides = packed_strides(settings_.lengths, is_real(type) ? row / 2 + 1 : row);
}

void Descriptor::set_number(Parameter parameter, std::int64_t whole, double real, bool is_whole) {
  if (parameter == Parameter::FORWARD_SCALE || parameter == Parameter::BACKWARD_SCALE) {
    (parameter == Parameter::FORWARD_SCALE ? settings_.forward : settings_.backward).scale = real;
  } else if (is_whole && (parameter == Parameter::FWD_DISTANCE || parameter == Parameter::BWD_DISTANCE)) {
    (parameter == Parameter::FWD_DISTANCE ? settings_.forward : settings_.backward).distance = whole;
  } else if (is_whole && parameter == Parameter::NUMBER_OF_TRANSFORMS && whole > 0) {
    settings_.transforms = whole;
  } else if (is_whole && parameter == Parameter::LENGTHS) {
    set_value(parameter, std::vector{whole});
  } else {
    refuse_setting();
  }
}

void Descriptor::set_value(Parameter parameter, Value value) {
  const auto is_among = [&](Value first, Value second) { return value == first || value == second; };
  if (parameter == Parameter::PLACEMENT && is_among(Value::INPLACE, Value::NOT_INPLACE)) {
    settings_.placement = value;
  } else if (parameter == Parameter::WORKSPACE && is_among(Value::ALLOW, Value::AVOID)) {
    settings_.workspace = value;
  } else if (parameter == Parameter::WORKSPACE_PLACEMENT &&
             is_among(Value::WORKSPACE_AUTOMATIC, Value::WORKSPACE_EXTERNAL)) {
    settings_.workspace_placement = value;
  } else if (!fixed_value(parameter)) {
    refuse_setting();
  } else if (value != fixed_value(parameter)) {
    throw unimplemented("DFT", "set_value", "complex data is interleaved and in order, and real transforms give CCE");
  }
}

void Descriptor::set_value(Parameter parameter, const std::int64_t* values) {
  if (values == nullptr) {
    refuse_setting();
  }
  set_value(parameter,
            std::vector(values, values + settings_.lengths.size() + (parameter == Parameter::LENGTHS ? 0 : 1)));
}

void Descriptor::set_value(Parameter parameter, const std::vector<std::int64_t>& values) {
  const size_t rank = settings_.lengths.size();
  if (parameter == Parameter::LENGTHS && values.size() == rank) {
    check_lengths("set_value", values);
    settings_.lengths = values;
  } else if ((parameter == Parameter::FWD_STRIDES || parameter == Parameter::BWD_STRIDES) &&
             values.size() == rank + 1) {
    (parameter == Parameter::FWD_STRIDES ? settings_.forward : settings_.backward).strides = values;
  } else {
    refuse_setting();
  }
}

void Descriptor::get_value(Parameter parameter, std::vector<std::int64_t>* values) const {
  switch (parameter) {
    case Parameter::DIMENSION:
      return give(true, values, {static_cast<std::int64_t>(settings_.lengths.size())});
    case Parameter::LENGTHS:
      return give(true, values, settings_.lengths);
    case Parameter::NUMBER_OF_TRANSFORMS:
      return give(true, values, {settings_.transforms});
    case Parameter::FWD_DISTANCE:
      return give(true, values, {settings_.forward.distance});
    case Parameter::BWD_DISTANCE:
      return give(true, values, {settings_.backward.distance});
    case Parameter::FWD_STRIDES:
      return give(true, values, settings_.forward.strides);
    case Parameter::BWD_STRIDES:
      return give(true, values, settings_.backward.strides);
    default:
      return give(parameter == Parameter::WORKSPACE_EXTERNAL_BYTES, values, {0});
  }
}

void Descriptor::get_value(Parameter parameter, std::int64_t* values) const {
  std::vector<std::int64_t> all;
  get_value(parameter, values != nullptr ? &all : nullptr);
  std::ranges::copy(all, values);
}

void Descriptor::get_value(Parameter parameter, double* value) const {
  const bool is_forward = parameter == Parameter::FORWARD_SCALE;
  give(is_forward || parameter == Parameter::BACKWARD_SCALE, value,
       (is_forward ? settings_.forward : settings_.backward).scale);
}

void Descriptor::get_value(Parameter parameter, float* value) const {
  double scale = 0;
  get_value(parameter, &scale);
  give(true, value, static_cast<float>(scale));
}

void Descriptor::get_value(Parameter parameter, Value* value) const {
  switch (parameter) {
    case Parameter::PLACEMENT:
      return give(true, value, settings_.placement);
    case Parameter::WORKSPACE:
      return give(true, value, settings_.workspace);
    case Parameter::WORKSPACE_PLACEMENT:
      return give(true, value, settings_.workspace_placement);
    case Parameter::COMMIT_STATUS:
      return give(true, value, committed_ ? Value::COMMITTED : Value::UNCOMMITTED);
    default:
      return give(fixed_value(parameter).has_value(), value, fixed_value(parameter).value_or(Value::NONE));
  }
}

void Descriptor::get_value(Parameter parameter, dft::domain* value) const {
  give(parameter == Parameter::FORWARD_DOMAIN, value,
       is_real(settings_.type) ? dft::domain::REAL : dft::domain::COMPLEX);
}

void Descriptor::get_value(Parameter parameter, dft::precision* value) const {
  const bool is_single = settings_.type == Element::real32 || settings_.type == Element::complex32;
  give(parameter == Parameter::PRECISION, value, is_single ? dft::precision::SINGLE : dft::precision::DOUBLE);
}

}  // namespace oneapi::math::detail
