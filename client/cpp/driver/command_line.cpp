#include "client/cpp/driver/command_line.hpp"

#include <clang/Driver/Types.h>
#include <clang/Options/Options.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Path.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <stdexcept>

namespace tandem::driver {
namespace {

namespace options = clang::options;
namespace types = clang::driver::types;
using llvm::StringRef;

bool starts_with_any(StringRef word, std::initializer_list<StringRef> prefixes) {
  return std::ranges::any_of(prefixes, [&](StringRef prefix) { return word.starts_with(prefix); });
}

bool matches_any(const llvm::opt::Option& option, std::initializer_list<options::ID> ids) {
  return std::ranges::any_of(ids, [&](options::ID id) { return option.matches(id); });
}

Role role_of(const llvm::opt::Option& option, StringRef word) {
  if (option.hasFlag(options::LinkerInput)) {
    return Role::linker;
  }
  if (matches_any(option, {options::OPT_M_Group, options::OPT_O_Group, options::OPT_DebugInfo_Group,
                           options::OPT_Action_Group, options::OPT_Link_Group, options::OPT_include_pch}) ||
      starts_with_any(word, {"-fsanitize", "-fno-sanitize", "-fprofile", "-fcoverage", "-ftest-coverage", "--coverage",
                             "-flto", "-fstack-", "-fcf-protection", "-finstrument", "-fxray", "-fno-inline", "-ftrapv",
                             "-ftime-", "-fsave-optimization", "-fsplit-", "-pg", "-save-temps", "-Wp,-M"})) {
    return Role::host_pass;
  }
  // The device pass needs the host's instruction set only for the macros that it defines.
  const bool defines_macros = matches_any(option, {options::OPT_march_EQ, options::OPT_m_x86_Features_Group});
  const bool sets_layout = word.ends_with("ms-bitfields");
  return option.matches(options::OPT_m_Group) && !defines_macros && !sets_layout ? Role::host_pass : Role::both_passes;
}

System system_of(StringRef target) {
  const llvm::Triple triple(llvm::Triple::normalize(target));
  if (triple.isOSWindows() && !(triple.isWindowsGNUEnvironment() && triple.isX86_64())) {
    throw std::runtime_error("the only target for Windows is x86_64-w64-mingw32, not " + target.str());
  }
  return triple.isOSWindows() ? System::windows : System::native;
}

class Parser {
 public:
  explicit Parser(llvm::ArrayRef<const char*> words) : words_(words), list_(words.begin(), words.end()) {}

  CommandLine parse() && {
    while (next_ < words_.size()) {
      if (!take_special()) {
        take_clang_argument();
      }
    }
    if (result_.sycl && result_.goal != Goal::no_code && !unsupported_.empty()) {
      throw std::runtime_error(unsupported_ + " cannot be used with -fsycl");
    }
    return std::move(result_);
  }

 private:
  Words take(unsigned first, size_t end) {
    next_ = std::min(end, words_.size());
    return {words_.begin() + first, words_.begin() + next_};
  }

  /// Takes what clang's table of options does not know, or would not keep together.
  bool take_special() {
    StringRef word = words_[next_];
    if (word == "-Xclang" && next_ + 1 < words_.size() && StringRef(words_[next_ + 1]) == "-include-pch") {
      result_.arguments.push_back({Role::host_pass, take(next_, next_ + 4)});
      return true;
    }
    if (word == "-fsycl" || word == "-fno-sycl") {
      result_.sycl = word == "-fsycl";
    } else if (word.consume_front("--save-device-code=")) {
      result_.device_code_file = word;
    } else if (word == "-fsycl-device-only") {
      throw std::runtime_error("-fsycl-device-only is not supported; --save-device-code=FILE keeps the device code");
    } else if (word == "-Xs" || word.starts_with("-Xsycl-target-")) {
      ++next_;
    } else if (word == "-qopenmp" || word == "-fiopenmp") {
      result_.arguments.push_back({Role::both_passes, {"-fopenmp"}});
    } else if (word.consume_front("-fp-model=")) {
      result_.arguments.push_back({Role::host_pass, {"-ffp-model=" + word.str()}});
    } else if (!starts_with_any(word, {"-fsycl-", "-fno-sycl-", "-qmkl"})) {
      // Those tell other compilers what to build ahead of time, which here is the server's business, and to link
      // oneMKL, whose routines are in Tandem's library.
      return false;
    }
    ++next_;
    return true;
  }

  void take_input(const std::string& path) {
    // clang++ takes a C file's name for C++.
    const types::ID type =
        language_.empty()
            ? types::lookupCXXTypeForCType(types::lookupTypeForExtension(llvm::sys::path::extension(path).substr(1)))
            : types::lookupTypeForTypeSpecifier(language_.c_str());
    if (type == types::TY_PP_CXX) {
      unsupported_ = "the preprocessed source " + path;
    }
    result_.arguments.push_back({type == types::TY_CXX ? Role::cpp_source : Role::other_input,
                                 language_.empty() ? Words{path} : Words{"-x", language_, path}});
    if (type != types::TY_INVALID && types::onlyPrecompileType(type)) {
      result_.goal = Goal::no_code;
    }
  }

  void take_clang_argument() {
    const unsigned first = next_;
    const auto parsed =
        clang::getDriverOptTable().ParseOneArg(list_, next_, llvm::opt::Visibility(options::ClangOption));
    if (!parsed) {
      throw std::runtime_error(std::string("the argument to '") + words_[first] + "' is missing");
    }
    const llvm::opt::Option& option = parsed->getOption();
    if (option.matches(options::OPT_INPUT)) {
      take_input(words_[first]);
    } else if (option.matches(options::OPT_o)) {
      result_.output = parsed->getValue();
    } else if (option.matches(options::OPT_x)) {
      language_ = StringRef(parsed->getValue()) == "none" ? "" : parsed->getValue();
    } else {
      note(option);
      if (option.matches(options::OPT_target)) {
        result_.system = system_of(parsed->getValue());
      }
      if (matches_any(option, {options::OPT_LongDouble_Group, options::OPT_malign_double})) {
        // These change layouts, and clang's driver does not take them all for a device.
        result_.arguments.push_back({Role::device_pass, {"-Xclang", words_[first]}});
      }
      result_.arguments.push_back({role_of(option, words_[first]), take(first, next_)});
    }
  }

  void note(const llvm::opt::Option& option) {
    if (matches_any(option, {options::OPT_E, options::OPT_M, options::OPT_MM, options::OPT_fsyntax_only,
                             options::OPT__HASH_HASH_HASH, options::OPT__analyze})) {
      result_.goal = Goal::no_code;
    } else if (matches_any(option, {options::OPT_S, options::OPT_c})) {
      result_.goal = std::max(result_.goal, option.matches(options::OPT_S) ? Goal::assembly : Goal::object);
    } else if (matches_any(option, {options::OPT_emit_llvm, options::OPT_fno_integrated_as, options::OPT_static,
                                    options::OPT_save_temps_EQ})) {
      unsupported_ = option.getPrefixedName();
    }
    result_.links_dynamically &= !matches_any(option, {options::OPT_static, options::OPT_static_pie, options::OPT_r});
    result_.writes_dependencies |= matches_any(option, {options::OPT_MD, options::OPT_MMD});
    result_.names_dependency_file |= option.matches(options::OPT_MF);
    result_.names_dependency_target |= matches_any(option, {options::OPT_MT, options::OPT_MQ});
  }

  llvm::ArrayRef<const char*> words_;
  llvm::opt::InputArgList list_;
  unsigned next_ = 0;
  std::string language_;
  std::string unsupported_;
  CommandLine result_;
};

}  // namespace

CommandLine parse_command_line(std::span<const char* const> given) {
  llvm::BumpPtrAllocator strings;
  llvm::SmallVector<const char*> words(given.begin(), given.end());
  if (auto error = llvm::cl::ExpansionContext(strings, llvm::cl::TokenizeGNUCommandLine).expandResponseFiles(words)) {
    throw std::runtime_error(llvm::toString(std::move(error)));
  }
  llvm::erase_if(words, [](StringRef word) { return word.empty(); });
  return Parser(words).parse();
}

}  // namespace tandem::driver
