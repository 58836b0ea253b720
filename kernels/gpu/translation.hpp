// Address translation, for devices whose memory lies at other addresses than the job's.
//
// A pointer keeps the job's value wherever the program can see it: stored, compared or turned into an integer. Each
// access goes instead through a copy of its address chain, rebuilt on the device address of the chain's root, so an
// inner loop costs what it did. For a pointer argument that address comes with the launch. For any other root, such as
// a pointer loaded from memory, it is looked up in a sorted table, and a value that is not in the table (a private or
// local address, or a module's constant) stays as it is.
#pragma once

namespace llvm {
class Function;
}

namespace tandem::kernels {

class AddressTranslation;

/// Takes and leaves a kernel in portable form, with a longer argument block: the result says what arguments.hpp must
/// append to it. Run it after `specialise` and before optimising, and return the result in MachineCode.translation.
///
/// If given, `search` is called in place of searching the table: `i64 (ptr table, i64 entries, i64 address)` gives an
/// address's displacement, or 0.
AddressTranslation translate_addresses(llvm::Function& kernel, llvm::Function* search = nullptr);

}  // namespace tandem::kernels
