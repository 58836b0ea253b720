#pragma once

#include <ctime>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/front/config.hpp"

namespace tandem::daemon {

/// As PEM.
struct KeyPair {
  std::string key;
  std::string chain;
};

struct SiteCertificate {
  KeyPair pair;
  std::string name;
  /// Empty for the roots that the system trusts.
  std::string authority;
  std::time_t expires = 0;
};

using FileReader = std::function<std::string(const std::filesystem::path&)>;
/// Throws, naming the file, unless the parts fit together.
SiteCertificate read_site_certificate(const SiteCertificateFiles& files, const FileReader& read);

/// What the daemon shows in TLS handshakes. Thread-safe.
///
/// Profiles carry the certificate of the daemon's own authority, so the server's can be made anew at any time. It is
/// never stored. A site's certificate is shown beside it, and each client gets the one whose name it asks for.
class Certificates {
 public:
  /// The file holds the authority's key and certificate, and is made if it does not exist.
  explicit Certificates(const std::filesystem::path& authority_file);

  void renew(std::optional<SiteCertificate> site);
  /// Renews the daemon's own certificate once that is a month old. The result is the same until something changes.
  std::shared_ptr<const std::vector<KeyPair>> served(std::time_t now);

  /// For a new profile.
  struct Trust {
    std::string authority;
    std::string server_name;
  };
  [[nodiscard]] Trust trust() const;
  [[nodiscard]] std::optional<std::time_t> site_expiry() const;

 private:
  const KeyPair authority_;
  mutable std::mutex mutex_;
  std::optional<SiteCertificate> site_;
  std::shared_ptr<const std::vector<KeyPair>> served_;
  std::time_t issued_ = 0;
};

}  // namespace tandem::daemon
