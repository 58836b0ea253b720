#include "kernels/frontend/display_name.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>

#include <vector>

namespace tandem::kernels {
namespace {

constexpr std::size_t max_length = 120;

int nesting_change(char letter) {
  return static_cast<int>(letter == '<' || letter == '(') - static_cast<int>(letter == '>' || letter == ')');
}

/// Splits at the separators that are outside all brackets, up to the first bracket that closes without having opened.
std::vector<llvm::StringRef> split_outside_brackets(llvm::StringRef text, llvm::StringRef separator) {
  std::vector<llvm::StringRef> parts;
  std::size_t start = 0;
  std::size_t end = 0;
  for (int depth = 0; end < text.size() && (depth += nesting_change(text[end])) >= 0; ++end) {
    if (depth == 0 && end >= start && text.substr(end).starts_with(separator)) {
      parts.push_back(text.slice(start, end));
      start = end + separator.size();
    }
  }
  parts.push_back(text.slice(start, end));
  return parts;
}

llvm::StringRef without_brackets(llvm::StringRef scope) { return scope.take_front(scope.find_first_of("<(")); }

/// Tandem's headers wrap the user's kernel in templates, whose arguments start with its name and include its type.
llvm::StringRef users_type(llvm::StringRef type) {
  llvm::StringRef wrapper = type;
  wrapper.consume_front("auto ");
  if (wrapper.starts_with("sycl::detail::") && wrapper.contains('<')) {
    for (const llvm::StringRef argument : split_outside_brackets(wrapper.split('<').second, ", ")) {
      if (!argument.empty() && !argument.starts_with("sycl::detail::") && !llvm::isDigit(argument.front())) {
        return argument;
      }
    }
  }
  return type;
}

/// A lambda is known by the function around it. A type that is declared in a function needs no scope.
std::string shortened(llvm::StringRef type) {
  type.consume_front("auto ");
  type.consume_front("void ");
  std::string name;
  const std::vector<llvm::StringRef> scopes = split_outside_brackets(type, "::");
  const bool is_lambda = scopes.back().starts_with("'lambda") || scopes.back().starts_with("$_");
  if (!is_lambda) {
    return scopes.back().str();
  }
  for (const llvm::StringRef scope : scopes) {
    if (scope.starts_with("'lambda") || scope.starts_with("$_")) {
      break;
    }
    if (scope != "(anonymous namespace)") {
      name += (name.empty() ? " in " : "::") + without_brackets(scope).str();
    }
  }
  return "lambda" + name;
}

}  // namespace

std::string display_name(const std::string& symbol) {
  // A SYCL kernel's symbol is that of a type's name.
  const std::string demangled = llvm::demangle(symbol);
  llvm::StringRef type = demangled;
  const std::string name = type.consume_front("typeinfo name for ") ? shortened(users_type(type)) : symbol;
  return name.size() <= max_length ? name : name.substr(0, max_length) + "...";
}

}  // namespace tandem::kernels
