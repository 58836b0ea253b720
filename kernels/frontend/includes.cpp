#include "kernels/frontend/includes.hpp"

#include <clang/Lex/HeaderSearch.h>
#include <clang/Lex/HeaderSearchOptions.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <stdexcept>

#include "kernels/frontend/pipes.hpp"
#include "kernels/library/embedded.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::kernels {
namespace {

class IncludeWatcher : public clang::PPCallbacks {
 public:
  IncludeWatcher(clang::Preprocessor& preprocessor, std::set<std::string>& missing)
      : preprocessor_(preprocessor), missing_(missing) {}

  void InclusionDirective(clang::SourceLocation place, const clang::Token& /*directive*/, llvm::StringRef name,
                          bool is_angled, clang::CharSourceRange /*range*/, clang::OptionalFileEntryRef /*file*/,
                          llvm::StringRef /*folder*/, llvm::StringRef /*relative*/, const clang::Module* /*module*/,
                          bool /*imported*/, clang::SrcMgr::CharacteristicKind /*kind*/) override {
    search(place, name, is_angled);
  }

  void HasInclude(clang::SourceLocation place, llvm::StringRef name, bool is_angled,
                  clang::OptionalFileEntryRef /*file*/, clang::SrcMgr::CharacteristicKind /*kind*/) override {
    search(place, name, is_angled);
  }

 private:
  /// Repeats clang's search, which skips the folders that hold no file yet.
  void search(clang::SourceLocation place, llvm::StringRef name, bool is_angled) {
    const clang::SourceManager& sources = preprocessor_.getSourceManager();
    const llvm::StringRef includer = sources.getFilename(sources.getExpansionLoc(place));
    if (includer.empty()) {
      return;
    }
    std::vector<llvm::StringRef> folders;
    if (!is_angled) {
      folders.push_back(llvm::sys::path::parent_path(includer));
    }
    for (const auto& folder : preprocessor_.getHeaderSearchInfo().getHeaderSearchOpts().UserEntries) {
      if (folder.Group == clang::frontend::Angled) {
        folders.emplace_back(folder.Path);
      }
    }
    for (const llvm::StringRef folder : folders) {
      llvm::SmallString<128> path(name.starts_with("/") ? "" : folder);
      llvm::sys::path::append(path, name);
      if (preprocessor_.getFileManager().getVirtualFileSystem().exists(path)) {
        return;
      }
      missing_.emplace(llvm::sys::path::remove_leading_dotslash(path));
    }
  }

  clang::Preprocessor& preprocessor_;
  std::set<std::string>& missing_;
};

}  // namespace

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const v1::ProgramSource& source) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& name, std::string_view content) {
    if (name.empty() || !files->addFile(name, 0, llvm::MemoryBuffer::getMemBufferCopy(content, name))) {
      throw std::runtime_error("the name of the include file '" + name + "' is empty or already taken");
    }
  };
  // Deep, so that names with different numbers of `..` stay different.
  if (const std::error_code error = files->setCurrentWorkingDirectory("/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_")) {
    throw std::system_error(error);
  }
  add("/clang/opencl-c-base.h", std::string(opencl_base_header()).append(pipe_header_corrections));
  add(main_file, source.content());
  for (const v1::SourceFile& file : source.includes()) {
    add(file.name(), file.content());
  }
  return files;
}

std::unique_ptr<clang::PPCallbacks> watch_includes(clang::Preprocessor& preprocessor, std::set<std::string>& missing) {
  return std::make_unique<IncludeWatcher>(preprocessor, missing);
}

}  // namespace tandem::kernels
