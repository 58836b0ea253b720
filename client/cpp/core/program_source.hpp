// Filling in a ProgramSource from what applications have: a line of options, files, a SPIR-V module.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "tandem/v1/commands.pb.h"

namespace tandem::client {

/// Splits a line of build options at white space. Double quotes, and single ones around a whole word, keep spaces
/// together and are dropped; \" and "\ " give a quote and a space.
void add_options(v1::ProgramSource& source, std::string_view line);

/// Adds those of the build's missing files that are plain files under the source's -I folders or the working
/// directory, once symbolic links and `..` are resolved. Returns whether there were any. Throws Error for one that is
/// too large or unreadable.
bool add_included_files(v1::ProgramSource& source, const v1::ProgramBuilt& built);

/// The size in bytes of each specialisation constant, by id. Throws Error if the bytes are not shaped like a SPIR-V
/// module; the rest is validated when it is built.
std::map<std::uint32_t, std::size_t> specialisation_constants(std::string_view spirv);

}  // namespace tandem::client
