#pragma once

namespace tandem::wire {
struct SpirvModule;
}

namespace tandem::kernels {

/// Mends faults of form in what LLVM's back end has just written.
void mend_written_spirv(wire::SpirvModule& module);

/// Rewrites what LLVM's back end writes wrongly or the translator reads wrongly into instructions of the same meaning.
/// The module need not be valid.
void smooth_spirv(wire::SpirvModule& module);

}  // namespace tandem::kernels
