#include "tests/gpu/code_object.hpp"

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELF.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace tandem::test {
namespace {

using Elf = llvm::object::ELF64LEFile;
using llvm::cantFail;

void require(bool condition, const char* what) {
  if (!condition) {
    throw std::runtime_error(what);
  }
}

/// Returns the names of the symbols that are defined.
std::vector<std::string> read_symbols(const Elf& elf, const Elf::Elf_Shdr& table, CodeObject& object) {
  std::vector<std::string> defined;
  const llvm::StringRef names = cantFail(elf.getStringTableForSymtab(table));
  for (const Elf::Elf_Sym& symbol : cantFail(elf.symbols(&table))) {
    if (const llvm::StringRef name = cantFail(symbol.getName(names)); !name.empty()) {
      (symbol.isUndefined() ? object.undefined_symbols : defined).push_back(name.str());
    }
  }
  return defined;
}

void read_metadata(llvm::StringRef note, llvm::StringRef name, CodeObject& object) {
  llvm::msgpack::Document document;
  require(document.readFromBlob(note, false), "the metadata is malformed");
  llvm::msgpack::MapDocNode& root = document.getRoot().getMap();
  object.target = root["amdhsa.target"].getString().split("--").second;
  llvm::msgpack::ArrayDocNode& all = root["amdhsa.kernels"].getArray();
  require(!name.empty() || all.size() == 1, "there is not exactly one kernel");
  const auto found = llvm::find_if(
      all, [&](llvm::msgpack::DocNode& each) { return name.empty() || each.getMap()[".name"].getString() == name; });
  require(found != all.end(), "there is no kernel of that name");
  llvm::msgpack::MapDocNode& kernel = found->getMap();
  object.kernel = kernel[".name"].getString();
  object.max_group_size = kernel[".max_flat_workgroup_size"].getUInt();
  object.local_bytes = kernel[".group_segment_fixed_size"].getUInt();
  object.scratch_bytes = kernel[".private_segment_fixed_size"].getUInt();
  object.vector_registers = kernel[".vgpr_count"].getUInt();
  object.scalar_registers = kernel[".sgpr_count"].getUInt();
  object.wave_size = kernel[".wavefront_size"].getUInt();
  object.dynamic_stack = !kernel[".uses_dynamic_stack"].isEmpty() && kernel[".uses_dynamic_stack"].getBool();
  for (const llvm::msgpack::DocNode& extent : kernel[".reqd_workgroup_size"].getArray(true)) {
    object.required_group_size.push_back(extent.getUInt());
  }
  for (llvm::msgpack::DocNode& parameter : kernel[".args"].getArray(true)) {
    if (const llvm::StringRef kind = parameter.getMap()[".value_kind"].getString(); kind.starts_with("hidden_")) {
      object.hidden_parameters.push_back(kind.str());
    } else {
      object.parameter_bytes.push_back(parameter.getMap()[".size"].getUInt());
    }
  }
}

}  // namespace

std::string_view elf_image(const void* start) {
  require(std::memcmp(start, llvm::ELF::ElfMagic, 4) == 0, "it is not ELF");
  const auto* bytes = static_cast<const char*>(start);
  const auto& header = *static_cast<const llvm::ELF::Elf64_Ehdr*>(start);
  return {bytes, header.e_shoff + header.e_shnum * header.e_shentsize};
}

CodeObject read_code_object(std::string_view image, std::string_view kernel) {
  const Elf elf = cantFail(Elf::create(image));
  const Elf::Elf_Ehdr& header = elf.getHeader();
  require(header.e_machine == llvm::ELF::EM_AMDGPU && header.e_type == llvm::ELF::ET_DYN &&
              header.e_ident[llvm::ELF::EI_OSABI] == llvm::ELF::ELFOSABI_AMDGPU_HSA,
          "it is not a shared object for HSA");
  CodeObject object;
  object.version = header.e_ident[llvm::ELF::EI_ABIVERSION] - llvm::ELF::ELFABIVERSION_AMDGPU_HSA_V2 + 2;
  std::vector<std::string> defined;
  for (const Elf::Elf_Shdr& section : cantFail(elf.sections())) {
    if (section.sh_type == llvm::ELF::SHT_SYMTAB) {
      defined = read_symbols(elf, section, object);
    } else if (section.sh_type == llvm::ELF::SHT_NOTE) {
      llvm::Error error = llvm::Error::success();
      for (const Elf::Elf_Note note : elf.notes(section, error)) {
        if (note.getType() == llvm::ELF::NT_AMDGPU_METADATA) {
          read_metadata(note.getDescAsStringRef(section.sh_addralign), kernel, object);
        }
      }
      cantFail(std::move(error));
    }
  }
  require(std::ranges::count(defined, object.kernel + ".kd") == 1, "the symbol table lacks the kernel's descriptor");
  return object;
}

}  // namespace tandem::test
