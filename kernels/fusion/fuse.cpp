#include "kernels/fusion/fuse.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <stdexcept>

#include "kernels/abi.hpp"
#include "kernels/compile.pb.h"
#include "kernels/emit.hpp"
#include "kernels/frontend/call_graph.hpp"
#include "kernels/frontend/canonical.hpp"
#include "kernels/frontend/entry_point.hpp"
#include "kernels/frontend/facts.hpp"
#include "kernels/fusion/fusion.pb.h"
#include "kernels/fusion/part.hpp"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "kernels/portable/retarget.hpp"

namespace tandem::kernels {
namespace {

using namespace llvm;

Value* linear_id(IRBuilder<>& builder, Module& module, unsigned dimensions) {
  const auto call = [&](Builtin builtin, unsigned dimension) {
    return builder.CreateCall(&declare_builtin(module, builtin), builder.getInt32(dimension));
  };
  Value* id = builder.getInt64(0);
  for (unsigned dimension = dimensions; dimension-- > 0;) {
    id = builder.CreateNSWAdd(builder.CreateNSWMul(id, call(Builtin::global_size, dimension)),
                              call(Builtin::global_id, dimension));
  }
  return id;
}

Function& add_kernel(Module& module, const FuseRequest& request, ArrayRef<Function*> parts) {
  Function& kernel =
      *Function::Create(entry_point_type(module.getContext()), Function::ExternalLinkage, entry_name, module);
  kernel.setAttributes(parts.back()->getAttributes());
  kernel.removeFnAttr(Attribute::Memory);
  kernel.addDereferenceableParamAttr(0, request.argument_bytes());
  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", &kernel));
  AllocaInst* slots = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), slot_memory_bytes(request)));
  slots->setAlignment(Align(slot_alignment));
  Value* id = linear_id(builder, module, request.dimensions());
  const bool side_by_side = request.manner() == FuseRequest::MANNER_SIDE_BY_SIDE;
  for (Function* part : side_by_side ? parts : parts.take_back()) {
    builder.CreateCall(part, {kernel.getArg(0), slots, id, builder.getInt64(0), builder.getInt64(0)});
  }
  builder.CreateRetVoid();
  for (Function* part : parts) {
    if (part->getFnAttribute("denormal-fp-math-f32") != kernel.getFnAttribute("denormal-fp-math-f32")) {
      throw std::runtime_error("the kernels treat denormal numbers differently");
    }
    // They were said of a whole kernel's argument block, and the inliner would pass them on.
    part->setAttributes({});
  }
  return kernel;
}

void refuse_written_constants(Function& kernel) {
  std::set<std::uint64_t> written;
  std::set<std::uint64_t> constant;
  for (const MemoryAccess& access : memory_accesses(kernel)) {
    if (access.writes || access.pointer->getType()->getPointerAddressSpace() == address_space::constant) {
      (access.writes ? written : constant).insert(access.origins.arguments.begin(), access.origins.arguments.end());
    }
  }
  if (any_of(written, [&](std::uint64_t pointer) { return constant.contains(pointer); })) {
    throw std::runtime_error("one kernel writes what another reads as constant memory");
  }
}

}  // namespace

PortableKernel fuse_kernels(const std::string& serialised_request) {
  FuseRequest request;
  if (!request.ParseFromString(serialised_request) || request.parts_size() < 2 || request.dimensions() > 3) {
    throw std::runtime_error("the request to fuse kernels is malformed");
  }
  LLVMContext context;
  context.setDiscardValueNames(true);
  Module module("kernel", context);
  retarget_to_portable(module);
  SmallVector<Function*> parts;
  for (int index = 0; index < request.parts_size(); ++index) {
    const bool has_producer = index > 0 && request.manner() != FuseRequest::MANNER_SIDE_BY_SIDE;
    parts.push_back(&add_part(module, request, index, has_producer ? parts.front() : nullptr));
  }
  Function& kernel = add_kernel(module, request, parts);
  verify(module);
  inline_all_calls(kernel);
  remove_hints(kernel);
  run_passes(module, "globaldce,function(sroa,early-cse,simplifycfg,instcombine)", nullptr);
  refuse_written_constants(kernel);
  describe_address_spaces(kernel);
  run_passes(module, "function(gvn,correlated-propagation,instcombine,dse,adce,simplifycfg),globaldce", nullptr);
  remove_hints(kernel);
  check_self_contained(kernel);

  PortableKernel portable;
  analyse_kernel(kernel, entry_name, portable);
  portable.mutable_facts()->set_display_name(request.name());
  return portable;
}

}  // namespace tandem::kernels
