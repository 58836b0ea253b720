#include "tests/cpu/cpu_kernel.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "support/error.hpp"
#include "tests/harness/compiling.hpp"

namespace tandem::tests {
namespace {

constexpr std::size_t page_words = 1024;

}  // namespace

FencedWords::FencedWords(std::size_t count) {
  count = (count + page_words - 1) / page_words * page_words;
  void* pages = mmap(nullptr, (count + 2 * page_words) * 4, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  words_ = {static_cast<std::uint32_t*>(pages) + page_words, count};
  support::check_errno(mprotect(words_.data(), words_.size_bytes(), PROT_READ | PROT_WRITE), "cannot map memory");
}

FencedWords::~FencedWords() { munmap(words_.data() - page_words, (words_.size() + 2 * page_words) * 4); }

kernels::PortableKernel portable_kernel(const std::string& source, const std::string& name) {
  kernels::CompileRequest request;
  request.mutable_build()->set_format(v1::PROGRAM_FORMAT_OPENCL_C);
  request.mutable_build()->set_content(source);
  const kernels::CompileResponse built = test::compile_or_throw(request);
  request.mutable_extract()->set_program_bitcode(built.program().bitcode());
  request.mutable_extract()->set_kernel(name);
  return test::compile_or_throw(request).kernel();
}

kernels::Specialisation promises_for(const kernels::PortableKernel& kernel, const kernels::Geometry& geometry,
                                     bool sized) {
  kernels::Specialisation promises;
  if (kernel.facts().observes_groups()) {
    promises.mutable_group_size()->Add(geometry.group_size.begin(), geometry.group_size.end());
  }
  if (sized) {
    promises.mutable_global_size()->Add(geometry.global_size.begin(), geometry.global_size.end());
  }
  promises.set_small_ids(geometry.global_offset == kernels::Extent{});
  promises.set_distinct_pointers(true);
  return promises;
}

std::vector<std::string> runnable_architectures() {
  std::vector<std::string> names{"x86-64"};
  if (__builtin_cpu_supports("x86-64-v3")) {
    names.emplace_back("x86-64-v3");
  }
  if (__builtin_cpu_supports("x86-64-v4")) {
    names.emplace_back("x86-64-v4");
  }
  return names;
}

CpuKernel::CpuKernel(const kernels::PortableKernel& kernel, const kernels::Target& target,
                     const kernels::Specialisation& promises)
    : kernel_(std::make_shared<kernels::PortableKernel>(kernel)),
      code_(test::generate(kernel_, target, promises)),
      library_(support::SharedObject::from_bytes(code_.binary())),
      entry_(reinterpret_cast<kernels::CpuEntry>(library_.symbol(kernels::entry_name))) {}

void CpuKernel::run(const kernels::Geometry& geometry, const std::vector<std::uint64_t>& arguments,
                    std::uint64_t cut) const {
  kernels::Box box = test::whole_box(*kernel_, geometry);
  if (cut > 0 && cut < box.end[0]) {
    kernels::Box later = box;
    later.begin[0] = box.end[0] = cut;
    run_box(geometry, arguments, later);
  }
  run_box(geometry, arguments, box);
}

void CpuKernel::run_box(const kernels::Geometry& geometry, const std::vector<std::uint64_t>& arguments,
                        const kernels::Box& box) const {
  const FencedWords block(page_words);
  std::memcpy(block.words().data(), arguments.data(), arguments.size() * sizeof(std::uint64_t));
  const FencedWords scratch((code_.scratch_bytes() / 4) + 1);
  std::ranges::fill(scratch.words(), 0xdeadbeef);
  entry_(block.words().data(), &geometry, &box, scratch.words().data());
}

}  // namespace tandem::tests
