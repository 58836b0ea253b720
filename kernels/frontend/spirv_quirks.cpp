#include "kernels/frontend/spirv_quirks.hpp"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <spirv/unified1/OpenCL.std.h>

#include <algorithm>
#include <set>
#include <utility>

#include "wire/spirv.hpp"

namespace tandem::kernels {
namespace {

using wire::SpirvInstruction;
using wire::SpirvModule;

/// The translator takes OpConstantNull for no scalar type.
void spell_out_zeros(SpirvModule& module) {
  const std::map<std::uint32_t, std::size_t> scalars = module.scalar_types();
  std::uint32_t boolean = 0;
  for (SpirvInstruction& instruction : module.instructions) {
    const std::uint32_t type = instruction.operand(0);
    if (instruction.operation == spv::OpTypeBool) {
      boolean = type;
    } else if (instruction.operation == spv::OpConstantNull && type == boolean) {
      instruction.operation = spv::OpConstantFalse;
    } else if (instruction.operation == spv::OpConstantNull && scalars.contains(type)) {
      instruction.operation = spv::OpConstant;
      instruction.set_literal(std::string(scalars.at(type), '\0'));
    }
  }
}

/// The translator would make a global variable of a function's own one that has an initial value.
void store_initial_values(SpirvModule& module) {
  constexpr std::size_t value_operand = 3;
  std::vector<SpirvInstruction> result;
  std::vector<SpirvInstruction> stores;
  for (SpirvInstruction& instruction : module.instructions) {
    if (!llvm::is_contained({spv::OpVariable, spv::OpLine, spv::OpNoLine}, instruction.operation)) {
      llvm::append_range(result, std::exchange(stores, {}));
    } else if (instruction.operation == spv::OpVariable && instruction.operand(2) == spv::StorageClassFunction &&
               instruction.operands.size() > value_operand) {
      stores.push_back({spv::OpStore, {instruction.operand(1), instruction.operand(value_operand)}});
      instruction.operands.resize(value_operand);
    }
    result.push_back(std::move(instruction));
  }
  module.instructions = std::move(result);
}

/// The translator puts together only constants. Inserting one part after another works for any values.
void insert_parts_singly(SpirvModule& module) {
  std::map<std::uint32_t, std::uint32_t> vector_widths;
  std::vector<SpirvInstruction> result;
  std::vector<SpirvInstruction> blanks;
  for (SpirvInstruction& instruction : module.instructions) {
    const std::uint32_t type = instruction.operand(0);
    if (instruction.operation == spv::OpTypeVector) {
      vector_widths[type] = instruction.operand(2);
    }
    const std::uint32_t parts = std::max<std::size_t>(instruction.operands.size(), 2) - 2;
    const bool joins_vectors = vector_widths.contains(type) && vector_widths[type] != parts;
    if (instruction.operation != spv::OpCompositeConstruct || parts == 0 || joins_vectors) {
      result.push_back(std::move(instruction));
      continue;
    }
    std::uint32_t so_far = module.header.bound++;
    blanks.push_back({spv::OpUndef, {type, so_far}});
    for (std::uint32_t part = 0; part < parts; ++part) {
      const std::uint32_t id = part + 1 == parts ? instruction.operand(1) : module.header.bound++;
      result.push_back({spv::OpCompositeInsert, {type, id, instruction.operand(2 + part), so_far, part}});
      so_far = id;
    }
  }
  result.insert(std::ranges::find(result, spv::OpFunction, &SpirvInstruction::operation), blanks.begin(), blanks.end());
  module.instructions = std::move(result);
}

/// LLVM writes a variable's alignment as a signed byte: 128 comes out negative, and anything greater as 0.
void mend_alignments(SpirvModule& module) {
  for (SpirvInstruction& instruction : module.instructions) {
    if (instruction.operation == spv::OpDecorate && instruction.operand(1) == spv::DecorationAlignment &&
        instruction.operands.size() == 3) {
      std::uint32_t& alignment = instruction.operands.back();
      alignment = alignment == 0 ? 256 : alignment & -alignment;
    }
  }
}

/// LLVM gives an asynchronous copy a constant stride of 32 bits, where it must be as wide as an address.
void widen_strides(SpirvModule& module) {
  constexpr std::size_t stride_operand = 6;
  std::map<std::uint32_t, std::size_t> type_bytes = module.scalar_types();
  std::set<std::uint32_t> narrow_constants;
  std::uint32_t wide_type = 0;
  std::vector<SpirvInstruction> result;
  for (SpirvInstruction& instruction : module.instructions) {
    if (instruction.operation == spv::OpTypeInt && instruction.operand(1) == 64) {
      wide_type = instruction.operand(0);
    } else if (instruction.operation == spv::OpConstant && type_bytes[instruction.operand(0)] == 4) {
      narrow_constants.insert(instruction.operand(1));
    } else if (instruction.operation == spv::OpGroupAsyncCopy && instruction.operands.size() > stride_operand &&
               narrow_constants.contains(instruction.operand(stride_operand))) {
      result.push_back({spv::OpUConvert, {wide_type, module.header.bound, instruction.operand(stride_operand)}});
      instruction.operands[stride_operand] = module.header.bound++;
    }
    result.push_back(std::move(instruction));
  }
  module.instructions = std::move(result);
}

/// LLVM gives printf a pointer to its whole format, where the validator and the translator want one to a character.
void cast_formats(SpirvModule& module) {
  constexpr std::size_t set_operand = 2;
  constexpr std::size_t function_operand = 3;
  constexpr std::size_t format_operand = 4;
  const auto is_character = [](const SpirvInstruction& type) {
    return type.operation == spv::OpTypeInt && type.operand(1) == 8;
  };
  std::uint32_t opencl_set = 0;
  std::uint32_t text_type = 0;
  std::vector<SpirvInstruction> result;
  for (SpirvInstruction& instruction : module.instructions) {
    const llvm::ArrayRef<std::uint32_t> operands = instruction.operands;
    if (instruction.operation == spv::OpExtInstImport && !operands.empty() &&
        llvm::StringRef(reinterpret_cast<const char*>(operands.data() + 1), (operands.size() - 1) * sizeof operands[0])
            .starts_with("OpenCL.std")) {
      opencl_set = operands[0];
    } else if (instruction.operation == spv::OpExtInst && operands.size() > format_operand &&
               operands[set_operand] == opencl_set && operands[function_operand] == OpenCLLIB::Printf) {
      text_type = text_type != 0 ? text_type : module.header.bound++;
      result.push_back({spv::OpBitcast, {text_type, module.header.bound, operands[format_operand]}});
      instruction.operands[format_operand] = module.header.bound++;
    }
    result.push_back(std::move(instruction));
  }
  if (const auto character = llvm::find_if(result, is_character); text_type != 0 && character != result.end()) {
    result.insert(character + 1,
                  {spv::OpTypePointer, {text_type, spv::StorageClassUniformConstant, character->operand(0)}});
  }
  module.instructions = std::move(result);
}

}  // namespace

// A null event has one operand too many, and the bound on ids is an estimate that may be too low.
void mend_written_spirv(SpirvModule& module) {
  for (SpirvInstruction& instruction : module.instructions) {
    if (instruction.operation == spv::OpConstantNull) {
      instruction.operands.resize(2);
    }
    bool has_result = false;
    bool has_type = false;
    spv::HasResultAndType(instruction.operation, &has_result, &has_type);
    if (has_result) {
      module.header.bound = std::max(module.header.bound, instruction.operand(has_type ? 1 : 0) + 1);
    }
  }
}

void smooth_spirv(SpirvModule& module) {
  spell_out_zeros(module);
  store_initial_values(module);
  insert_parts_singly(module);
  mend_alignments(module);
  widen_strides(module);
  cast_formats(module);
}

}  // namespace tandem::kernels
