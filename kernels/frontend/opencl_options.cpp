#include "kernels/frontend/opencl_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "kernels/frontend/frontend.hpp"

namespace tandem::kernels {
namespace {

using namespace std::string_view_literals;

constexpr std::array passed_on{
    "-w"sv,
    "-Werror"sv,
    "-cl-std=CL1.0"sv,
    "-cl-std=CL1.1"sv,
    "-cl-std=CL1.2"sv,
    "-cl-std=CL2.0"sv,
    "-cl-std=CL3.0"sv,
    "-cl-single-precision-constant"sv,
    "-cl-fp32-correctly-rounded-divide-sqrt"sv,
    "-cl-no-signed-zeros"sv,
    "-cl-unsafe-math-optimizations"sv,
    "-cl-finite-math-only"sv,
    "-cl-fast-relaxed-math"sv,
};

/// Hints, and requests for what is done anyway.
constexpr std::array ignored{
    ""sv,
    "-g"sv,
    "-cl-opt-disable"sv,
    "-cl-mad-enable"sv,
    "-cl-denorms-are-zero"sv,
    "-cl-strict-aliasing"sv,
    "-cl-kernel-arg-info"sv,
    "-cl-uniform-work-group-size"sv,
    "-cl-no-subgroup-ifp"sv,
    // AMD's own.
    "-O0"sv,
    "-O1"sv,
    "-O2"sv,
    "-O3"sv,
    "-O4"sv,
    "-O5"sv,
    "-fbin-amdil"sv,
    "-fbin-exe"sv,
    "-fbin-llvmir"sv,
    "-fbin-source"sv,
    "-fno-bin-amdil"sv,
    "-fno-bin-exe"sv,
    "-fno-bin-llvmir"sv,
    "-fno-bin-source"sv,
};

// What these say shows in the program's format and product.
constexpr std::array for_linking{"-create-library"sv, "-enable-link-options"sv};
constexpr std::array for_binaries{"-x"sv, "spir"sv, "-spir-std=1.2"sv};

constexpr std::array taking_a_value{"-D"sv, "-U"sv, "-I"sv};

bool is_among(const auto& options, std::string_view option) {
  return std::ranges::find(options, option) != options.end();
}

bool is_ignored(std::string_view option, v1::ProgramFormat format) {
  return is_among(ignored, option) || (format == v1::PROGRAM_FORMAT_LINK && is_among(for_linking, option)) ||
         (format == v1::PROGRAM_FORMAT_BINARY && is_among(for_binaries, option));
}

}  // namespace

std::vector<std::string> clang_arguments_for_options(const v1::ProgramSource& source) {
  if (source.format() == v1::PROGRAM_FORMAT_SYCL && !source.options().empty()) {
    throw InvalidOption(fmt::format("a SYCL program takes no build options, but has '{}'", source.options(0)));
  }
  std::vector<std::string> arguments;
  for (auto option = source.options().begin(); option != source.options().end(); ++option) {
    // A value is always joined to its option, so that clang cannot take it for an option of its own.
    if (is_among(taking_a_value, *option)) {
      const std::string& name = *option++;
      if (option == source.options().end() || option->empty()) {
        throw InvalidOption(fmt::format("the build option '{}' needs a value", name));
      }
      arguments.push_back(name + *option);
    } else if (is_among(passed_on, *option) || is_among(taking_a_value, option->substr(0, 2))) {
      arguments.push_back(*option);
    } else if (!is_ignored(*option, source.format())) {
      throw InvalidOption(fmt::format("unknown build option '{}'", *option));
    }
  }
  if (std::ranges::any_of(arguments, [](std::string_view argument) { return argument.find('\0') != argument.npos; })) {
    throw InvalidOption("a build option holds a null character");
  }
  return arguments;
}

}  // namespace tandem::kernels
