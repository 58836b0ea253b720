#include "daemon/compiler/identity.hpp"

#include <cpuid.h>
#include <elf.h>
#include <fmt/core.h>

#include <array>
#include <fstream>

#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

/// An object's notes hold its build id. Empty if there is no such file.
std::string notes_of(const std::filesystem::path& object) {
  std::ifstream file(object, std::ios::binary);
  const auto read_at = [&](std::uint64_t offset, void* data, std::size_t bytes) {
    file.seekg(static_cast<std::streamoff>(offset)).read(static_cast<char*>(data), static_cast<std::streamsize>(bytes));
  };
  Elf64_Ehdr header{};
  read_at(0, &header, sizeof header);
  std::string notes;
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    read_at(header.e_phoff + (index * sizeof segment), &segment, sizeof segment);
    if (segment.p_type == PT_NOTE) {
      notes.append(segment.p_filesz, '\0');
      read_at(segment.p_offset, &notes[notes.size() - segment.p_filesz], segment.p_filesz);
    }
  }
  return notes;
}

/// The model and its features.
std::string describe_processor() {
  constexpr std::array<std::array<unsigned, 2>, 5> leaves{{{0x1, 0}, {0x7, 0}, {0x7, 1}, {0xd, 0}, {0x80000001, 0}}};
  std::string text;
  for (const auto [leaf, subleaf] : leaves) {
    std::array<unsigned, 4> words{};
    auto& [a, b, c, d] = words;
    __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
    // Part of leaf 1 tells the cores apart.
    text += fmt::format("{} {} {} {} ", a, leaf == 1 ? 0 : b, c, d);
  }
  return text;
}

}  // namespace

std::string compiler_identity(const std::filesystem::path& program) {
  return support::sha256(describe_processor() + notes_of(program) + notes_of(TANDEM_LLVM_LIBRARY) +
                         notes_of(TANDEM_CLANG_LIBRARY));
}

}  // namespace tandem::daemon
