#include "daemon/compiler/identity.hpp"

#include <link.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <set>
#include <span>

#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

/// An object's notes hold its build id.
int append_notes(dl_phdr_info* object, std::size_t /*size*/, void* identity) {
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type == PT_NOTE) {
      static_cast<std::string*>(identity)->append(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr),
                                                  segment.p_filesz);
    }
  }
  return 0;
}

}  // namespace

std::string compiler_identity() {
  std::string identity = llvm::sys::getHostCPUName().str();
  std::set<std::string> features;
  for (const auto& [feature, is_present] : llvm::sys::getHostCPUFeatures()) {
    if (is_present) {
      features.insert(feature.str());
    }
  }
  for (const std::string& feature : features) {
    identity += "+" + feature;
  }
  dl_iterate_phdr(append_notes, &identity);
  return support::sha256(identity);
}

}  // namespace tandem::daemon
