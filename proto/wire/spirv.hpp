// A SPIR-V module as a list of instructions: enough for a client to list its constants and the compiler to set them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::wire {

struct SpirvInstruction {
  spv::Op operation;
  /// The result's type and id come first, where it has them.
  std::vector<std::uint32_t> operands;

  /// 0, which is no id, if there are too few.
  [[nodiscard]] std::uint32_t operand(std::size_t index) const { return index < operands.size() ? operands[index] : 0; }
  /// Gives a scalar constant a value, as the words after its type and id.
  void set_literal(std::string_view value);
};

struct SpirvConstant {
  std::uint32_t id;
  std::size_t bytes;
  /// An index into the module's instructions.
  std::size_t definition;
};

struct SpirvModule {
  /// Takes either byte order. Throws std::runtime_error if the bytes do not fall into a header and instructions, and
  /// checks nothing more.
  explicit SpirvModule(std::string_view bytes);

  /// In this machine's byte order.
  [[nodiscard]] std::vector<std::uint32_t> words() const;
  /// The size in bytes of each scalar type, by its id. A Boolean counts as one byte.
  [[nodiscard]] std::map<std::uint32_t, std::size_t> scalar_types() const;
  [[nodiscard]] std::vector<SpirvConstant> specialisation_constants() const;

  struct {
    std::uint32_t magic;
    std::uint32_t version;
    std::uint32_t generator;
    /// Greater than every id.
    std::uint32_t bound;
    std::uint32_t reserved;
  } header{};
  std::vector<SpirvInstruction> instructions;
};

}  // namespace tandem::wire
