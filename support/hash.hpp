#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace tandem::support {

/// 64 hexadecimal digits.
std::string sha256(std::string_view bytes);

/// Whether sha256 could have given it.
inline bool is_hash(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The first twelve digits, to stand for the bytes in a file's name.
inline std::string short_hash(std::string_view bytes) { return sha256(bytes).substr(0, 12); }

/// sha256 of bytes that come in parts.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// Call it once, last.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace tandem::support
