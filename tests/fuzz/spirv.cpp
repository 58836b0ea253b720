// All that is done to a SPIR-V module before it has been validated.
#include "wire/spirv.hpp"

#include "kernels/frontend/spirv_quirks.hpp"
#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  wire::SpirvModule module(input);
  for (const wire::SpirvConstant& constant : module.specialisation_constants()) {
    module.instructions.at(constant.definition).set_literal(std::string(constant.bytes, '\1'));
  }
  kernels::smooth_spirv(module);
  require(module.words().front() == spv::MagicNumber);
}
