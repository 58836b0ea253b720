#include "kernels/portable/specialise.hpp"

#include <gmock/gmock.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "kernels/abi.hpp"
#include "kernels/emit.hpp"
#include "kernels/portable/bitcode.hpp"
#include "tests/kernels/harness.hpp"

namespace tandem::kernels::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// The kernel's code once it is specialised and simplified.
std::string specialised(const std::string& body, const Specialisation& promises) {
  llvm::LLVMContext context;
  const auto module = read_bitcode(
      extract(opencl("kernel void k(global long* a, global long* b, int n) {" + body + "}")).bitcode(), context);
  llvm::Function& kernel = *module->getFunction(entry_name);
  specialise(kernel, promises);
  run_passes(*module, "function(instcombine,gvn,instcombine)", nullptr);
  verify(*module);
  std::string text;
  llvm::raw_string_ostream(text) << kernel;
  return text;
}

TEST(Specialise, SizesAndIntegersBecomeConstants) {
  Specialisation promises;
  for (const int size : {8, 2, 1}) {
    promises.add_group_size(size);
    promises.add_global_size(size * 5);
  }
  ConstantArgument& constant = *promises.add_constants();
  constant.mutable_place()->set_offset(16);
  constant.mutable_place()->set_bytes(4);
  constant.set_value(-3);
  EXPECT_THAT(
      specialised("*a = get_local_size(0) + get_global_size(1) + get_num_groups(2) + get_local_id(2) + n;", promises),
      HasSubstr("store i64 20,"));
  EXPECT_THAT(specialised("*a = get_local_id(0) < 8 && get_group_id(0) < 5;", promises), HasSubstr("store i64 1,"));
  EXPECT_THAT(specialised("*a = get_local_id(0) < 7;", promises), HasSubstr("icmp"));
  EXPECT_THAT(specialised("*a = get_global_id(0) < 40;", promises), HasSubstr("icmp"));
  promises.set_small_ids(true);
  EXPECT_THAT(specialised("*a = (get_global_id(0) < 40) + get_global_offset(1);", promises), HasSubstr("store i64 1,"));
  promises.set_group_size(0, 0);
  EXPECT_THAT(error_of([&] { specialised("", promises); }), HasSubstr("three positive numbers"));
}

TEST(Specialise, DistinctPointersAreIndependentOnlyWhereTheirOriginIsKnown) {
  Specialisation promises;
  const std::string plain = "*a = 1; *b = 2; a[1] = *a;";
  EXPECT_THAT(specialised(plain, promises), HasSubstr("load i64"));
  promises.set_distinct_pointers(true);
  EXPECT_THAT(specialised(plain, promises), Not(HasSubstr("load i64")));
  EXPECT_THAT(specialised("*a = 1; *(n ? a : b) = 2; a[1] = *a;", promises), HasSubstr("load i64"));
  EXPECT_THAT(specialised("*a = 1; *(global long*)((ulong)b ^ n) = 2; a[1] = *a;", promises), HasSubstr("load i64"));
  EXPECT_THAT(specialised("*a = 1; barrier(CLK_GLOBAL_MEM_FENCE); *b = *a;", promises), HasSubstr("load i64"));
}

TEST(Specialise, OnlyMemoryThatNothingWritesIsInvariant) {
  Specialisation promises;
  promises.set_distinct_pointers(true);
  const auto has_invariant_load = ContainsRegex("load i64[^\n]*invariant.load");
  EXPECT_THAT(specialised("a[n] = b[n];", promises), has_invariant_load);
  EXPECT_THAT(specialised("a[n] = a[0];", promises), Not(has_invariant_load));
  EXPECT_THAT(specialised("*(global long*)((ulong)a ^ n) = b[n];", promises), Not(has_invariant_load));
}

TEST(Contraction, IsFixedEitherWay) {
  const PortableKernel kernel = extract(opencl("kernel void k(global float* out, float x) { *out = x * x - 1; }"));
  float result = 0;
  Runnable(kernel, true).run(1, &result, 1 + 0x1p-13F);
  EXPECT_EQ(result, 0x1p-12F + 0x1p-26F);
  Runnable(kernel, false).run(1, &result, 1 + 0x1p-13F);
  EXPECT_EQ(result, 0x1p-12F);
}

TEST(Emit, RefusesAnUnknownProcessor) {
  EXPECT_THAT(error_of([] { make_target_machine("amdgcn-amd-amdhsa", "gfx1", ""); }), HasSubstr("'gfx1'"));
}

}  // namespace
}  // namespace tandem::kernels::testing
