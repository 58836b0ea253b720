#pragma once

#include <filesystem>
#include <string>

namespace tandem::daemon {

/// What TLS needs, as PEM.
struct Certificates {
  /// The certificate of the daemon's own authority, which profiles carry.
  std::string authority;
  /// For the name "tandemd".
  std::string server;
  std::string server_key;
};

/// Reads the authority's key and certificate from `authority_file`, which is made if it does not exist. The server's
/// key and certificate are new at each call, and never stored.
Certificates issue_certificates(const std::filesystem::path& authority_file);

}  // namespace tandem::daemon
