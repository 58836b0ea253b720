#pragma once

namespace tandem::wire {
struct SpirvModule;
}

namespace tandem::kernels {

/// Rewrites what LLVM's back end writes wrongly or the translator reads wrongly into instructions of the same meaning.
/// The module need not be valid.
void smooth_spirv(wire::SpirvModule& module);

}  // namespace tandem::kernels
