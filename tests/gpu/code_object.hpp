// What an AMD code object says of itself, read the way HIP's loader reads it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::test {

struct CodeObject {
  /// Such as "gfx906", followed by any settings such as ":xnack-".
  std::string target;
  unsigned version = 0;
  std::vector<std::string> undefined_symbols;

  // Of its one kernel, whose descriptor is in the symbol table.
  std::string kernel;
  std::vector<std::uint64_t> parameter_bytes;
  std::vector<std::string> hidden_parameters;
  std::uint64_t max_group_size = 0;
  /// Three entries or none.
  std::vector<std::uint64_t> required_group_size;
  std::uint64_t local_bytes = 0;
  std::uint64_t scratch_bytes = 0;
  /// Accumulation registers included.
  std::uint64_t vector_registers = 0;
  std::uint64_t scalar_registers = 0;
  std::uint64_t wave_size = 0;
  bool dynamic_stack = false;
};

/// An ELF image whose length, as for HIP, is what its section headers say. Throws if it is not ELF.
std::string_view elf_image(const void* start);

/// Throws if `image` is not a linked code object with that kernel, or if none is named, with just one.
CodeObject read_code_object(std::string_view image, std::string_view kernel = {});

}  // namespace tandem::test
