#pragma once

#include "kernels/cpu/access_groups.hpp"
#include "kernels/cpu/tile_values.hpp"

namespace tandem::kernels::cpu {

struct Processor;

/// How a vector of work-items reaches memory, from the cheapest way to the dearest.
enum class AccessForm : std::uint8_t {
  one_address,
  dense,
  reversed,
  fields,  ///< One wide access and shuffles for an AccessGroup.
  runs,    ///< One short access for each lane and shuffles, for an AccessGroup.
  table,   ///< Permutations of a whole small array. See tables.hpp.
  gather,  ///< Or scatter.
};

/// For a plain access. If its address is only likely to be linear, the form used when it is.
AccessForm access_form(const llvm::Instruction& access, const Shapes& shapes, const AccessGroups& groups,
                       unsigned lanes, const Processor& processor);

/// Emits a plain access whose shape is varying, and defines what it loads. No inactive lane's address is touched.
void emit_access(TileValues& values, llvm::Instruction& access, const Mask& mask, const AccessGroups& groups,
                 const Processor& processor);

}  // namespace tandem::kernels::cpu
