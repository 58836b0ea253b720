#include "client/cpp/driver/attributes.hpp"

#include <clang/Lex/Lexer.h>
#include <fmt/core.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>

namespace tandem::driver {
namespace {

/// Each is a part of the source.
using Tokens = std::span<const std::string_view>;

/// Leaves out line markers and pragmas.
std::vector<std::string_view> tokens_of(const std::string& source) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = language.CPlusPlus17 = true;
  language.RawStringLiterals = language.LineComment = true;
  clang::Lexer lexer({}, language, source.data(), source.data(), source.data() + source.size());
  std::vector<std::string_view> tokens;
  bool in_directive = false;
  clang::Token token{};
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    in_directive = token.isAtStartOfLine() ? token.is(clang::tok::hash) : in_directive;
    if (!in_directive) {
      tokens.emplace_back(lexer.getBufferLocation() - token.getLength(), token.getLength());
    }
  }
  return tokens;
}

/// How many tokens the brackets at the start take up.
std::size_t bracketed_length(Tokens tokens) {
  std::size_t length = 0;
  int depth = 0;
  do {
    const std::string_view token = tokens[length++];
    depth += static_cast<int>(token == "(" || token == "[") - static_cast<int>(token == ")" || token == "]");
  } while (depth > 0 && length < tokens.size());
  return length;
}

bool starts_attributes(Tokens tokens) { return tokens.size() > 1 && tokens[0] == "[" && tokens[1] == "["; }

/// For attributes that follow a function's parameters, and so belong to its type, the brace that opens its body.
const std::string_view* body_after(Tokens attributes) {
  Tokens rest = attributes;
  while (starts_attributes(rest)) {
    rest = rest.subspan(bracketed_length(rest));
  }
  if (rest.empty() || !llvm::is_contained({"{", "->", "requires"}, rest[0])) {
    return nullptr;
  }
  while (!rest.empty() && rest[0] != "{" && rest[0] != ";") {
    rest = rest.subspan(bracketed_length(rest));
  }
  return rest.empty() || rest[0] == ";" ? nullptr : rest.data();
}

class Rewriter {
 public:
  explicit Rewriter(const std::string& source) : source_(source) {}

  /// Takes the tokens from a `[[` to the end of the source.
  void rewrite_list(Tokens tokens) {
    const Tokens list = tokens.first(bracketed_length(tokens));
    for (std::size_t name = 2; name + 1 < list.size(); ++name) {
      if (list[name + 1] != "(") {
        continue;
      }
      const std::size_t length = bracketed_length(list.subspan(name + 1));
      if (length > 1 && llvm::is_contained({"reqd_work_group_size", "reqd_sub_group_size", "device_has"}, list[name])) {
        const std::size_t first = list[name - 1] == "::" ? name - 2 : name;
        replace(list.subspan(first, name + 1 + length - first), list[name], list.subspan(name + 2, length - 2),
                body_after(tokens));
      }
      name += length;
    }
  }

  [[nodiscard]] std::string result() const {
    std::string text;
    const char* copied = source_.data();
    for (const auto& [start, edit] : edits_) {
      text.append(copied, start).append(edit.text);
      copied = start + edit.removed;
    }
    return text.append(copied, source_.data() + source_.size());
  }

 private:
  struct Edit {
    std::size_t removed = 0;
    std::string text;
  };

  void replace(Tokens attribute, std::string_view name, Tokens arguments, const std::string_view* body) {
    for (const std::string_view token : attribute) {
      edits_[token.data()].removed = token.size();
    }
    std::string values;
    for (const std::string_view token : arguments) {
      values.append(token).append(" ");
    }
    if (body != nullptr) {
      // As template arguments, the values cannot make a lambda capture anything that it does not in the host pass.
      edits_[body->data() + 1].text += fmt::format("::sycl::detail::note_{}<{}>();", name, values);
    } else if (!values.empty()) {
      edits_[attribute[0].data()].text = fmt::format("clang::annotate(\"{}\", {})", name, values);
    }
  }

  const std::string& source_;
  std::map<const char*, Edit> edits_;
};

std::vector<std::uint64_t> values_in(const llvm::Value& pointer) {
  std::vector<std::uint64_t> values;
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(pointer.stripPointerCasts())) {
    while (const auto* value = llvm::dyn_cast_or_null<llvm::ConstantInt>(
               variable->getInitializer()->getAggregateElement(static_cast<unsigned>(values.size())))) {
      values.push_back(value->getLimitedValue());
    }
  }
  return values;
}

}  // namespace

std::string rewrite_attributes(const std::string& source) {
  const std::vector<std::string_view> tokens = tokens_of(source);
  Rewriter rewriter(source);
  for (Tokens rest = tokens; !rest.empty(); rest = rest.subspan(1)) {
    if (starts_attributes(rest)) {
      rewriter.rewrite_list(rest);
    }
  }
  return rewriter.result();
}

std::vector<Annotation> annotations_of(llvm::Module& module) {
  std::vector<Annotation> annotations;
  if (const llvm::GlobalVariable* list = module.getNamedGlobal("llvm.global.annotations")) {
    for (llvm::Value* entry : list->getInitializer()->operands()) {
      // The fields are the function, the text, the file, the line and the values.
      const auto* fields = llvm::cast<llvm::Constant>(entry);
      auto* function = llvm::dyn_cast<llvm::Function>(fields->getOperand(0)->stripPointerCasts());
      llvm::StringRef text;
      if (function != nullptr && llvm::getConstantStringInfo(fields->getOperand(1), text)) {
        annotations.push_back({function, text.str(), values_in(*fields->getOperand(4))});
      }
    }
  }
  return annotations;
}

void KernelDemands::add(const Annotation& annotation) {
  const std::vector<std::uint64_t>& values = annotation.values;
  const auto expect_sizes = [&](std::size_t most) {
    if (values.empty() || values.size() > most || llvm::is_contained(values, 0U)) {
      throw std::runtime_error(fmt::format("{} takes at most {} sizes, each above 0", annotation.text, most));
    }
  };
  if (annotation.text == "reqd_work_group_size") {
    expect_sizes(group_size.size());
    group_size.fill(1);
    std::ranges::reverse_copy(values, group_size.begin());
  } else if (annotation.text == "reqd_sub_group_size") {
    expect_sizes(1);
    sub_group_size = values[0];
  } else if (annotation.text == "device_has") {
    for (const std::uint64_t aspect : values) {
      aspects |= std::uint64_t{1} << std::min<std::uint64_t>(aspect, 63);
    }
  }
}

}  // namespace tandem::driver
