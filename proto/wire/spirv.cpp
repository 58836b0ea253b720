#include "wire/spirv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>

namespace tandem::wire {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint32_t);
constexpr std::size_t header_words = sizeof(SpirvModule::header) / word_bytes;

}  // namespace

void SpirvInstruction::set_literal(std::string_view value) {
  operands.resize(2);
  operands.resize(2 + (value.size() + word_bytes - 1) / word_bytes);
  value.copy(reinterpret_cast<char*>(operands.data() + 2), value.size());
}

SpirvModule::SpirvModule(std::string_view bytes) {
  std::vector<std::uint32_t> words(bytes.size() / word_bytes);
  bytes.copy(reinterpret_cast<char*>(words.data()), words.size() * word_bytes);
  if (!words.empty() && words.front() != spv::MagicNumber) {
    std::ranges::transform(words, words.begin(), [](std::uint32_t word) { return __builtin_bswap32(word); });
  }
  if (words.size() < header_words || words.front() != spv::MagicNumber || bytes.size() % word_bytes != 0) {
    throw std::runtime_error(fmt::format("these {} bytes are no SPIR-V module", bytes.size()));
  }
  std::memcpy(&header, words.data(), sizeof header);
  for (auto rest = std::span(words).subspan(header_words); !rest.empty();) {
    const std::size_t length = rest.front() >> spv::WordCountShift;
    if (length == 0 || length > rest.size()) {
      throw std::runtime_error(fmt::format("the SPIR-V module is damaged at word {}", words.size() - rest.size()));
    }
    instructions.push_back(
        {static_cast<spv::Op>(rest.front() & spv::OpCodeMask), {rest.data() + 1, rest.data() + length}});
    rest = rest.subspan(length);
  }
}

std::vector<std::uint32_t> SpirvModule::words() const {
  std::vector<std::uint32_t> words(header_words);
  std::memcpy(words.data(), &header, sizeof header);
  for (const auto& [operation, operands] : instructions) {
    words.push_back((operands.size() + 1) << spv::WordCountShift | operation);
    words.insert(words.end(), operands.begin(), operands.end());
  }
  return words;
}

std::map<std::uint32_t, std::size_t> SpirvModule::scalar_types() const {
  std::map<std::uint32_t, std::size_t> sizes;
  for (const SpirvInstruction& type : instructions) {
    if (type.operation == spv::OpTypeBool) {
      sizes[type.operand(0)] = 1;
    } else if (type.operation == spv::OpTypeInt || type.operation == spv::OpTypeFloat) {
      sizes[type.operand(0)] = std::min<std::size_t>(type.operand(1) / 8, sizeof(std::uint64_t));
    }
  }
  return sizes;
}

std::vector<SpirvConstant> SpirvModule::specialisation_constants() const {
  std::map<std::uint32_t, std::size_t> sizes = scalar_types();
  std::map<std::uint32_t, std::uint32_t> ids;
  std::vector<SpirvConstant> constants;
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const SpirvInstruction& instruction = instructions[index];
    const spv::Op operation = instruction.operation;
    if (operation == spv::OpDecorate && instruction.operand(1) == spv::DecorationSpecId) {
      ids[instruction.operand(0)] = instruction.operand(2);
    } else if (operation == spv::OpSpecConstant || operation == spv::OpSpecConstantFalse ||
               operation == spv::OpSpecConstantTrue) {
      if (const auto id = ids.find(instruction.operand(1)); id != ids.end()) {
        constants.push_back({id->second, sizes[instruction.operand(0)], index});
      }
    }
  }
  return constants;
}

}  // namespace tandem::wire
