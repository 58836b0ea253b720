#include "daemon/front/identity/certificates.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <utility>

#include "support/files.hpp"

namespace tandem::daemon {
namespace {

constexpr int authority_days = 30 * 365;
constexpr int server_days = 90;
constexpr std::time_t seconds_per_day = std::time_t{24} * 3600;
constexpr std::time_t renewal_age = 30 * seconds_per_day;
/// Clients' clocks may be behind.
constexpr int backdated_days = 7;

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};
using Key = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using Buffer = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Number = std::unique_ptr<BIGNUM, FreeWith<BN_free>>;
using Extension = std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>>;
using Store = std::unique_ptr<X509_STORE, FreeWith<X509_STORE_free>>;
using Verification = std::unique_ptr<X509_STORE_CTX, FreeWith<X509_STORE_CTX_free>>;
using Stack = std::unique_ptr<STACK_OF(X509), decltype([](STACK_OF(X509) * stack) { sk_X509_free(stack); })>;

/// OpenSSL reports failure as 0 or a null pointer.
template <typename Result>
Result check(Result result) {
  if (!result) {
    const char* reason = ERR_reason_error_string(ERR_get_error());
    throw std::runtime_error(std::string("cannot make a certificate: ") + (reason != nullptr ? reason : "no reason"));
  }
  return result;
}

struct Identity {
  Key key;
  Certificate certificate;
};

/// A new key with a certificate from `issuer`, or from itself if there is none.
Identity make_identity(const char* name, const Identity* issuer, std::time_t now,
                       std::initializer_list<std::pair<int, const char*>> extensions) {
  Identity made{Key(check(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))), Certificate(check(X509_new()))};
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();

  check(X509_set_version(certificate, X509_VERSION_3));
  const Number serial(check(BN_new()));
  check(BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY));
  check(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)));
  check(X509_time_adj_ex(X509_getm_notBefore(certificate), -backdated_days, 0, &now));
  check(X509_time_adj_ex(X509_getm_notAfter(certificate), issuer != nullptr ? server_days : authority_days, 0, &now));
  check(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(name), -1, -1, 0));
  check(X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())));
  check(X509_set_pubkey(certificate, made.key.get()));

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const Extension extension(check(X509V3_EXT_conf_nid(nullptr, &context, kind, value)));
    check(X509_add_ext(certificate, extension.get(), -1));
  }
  check(X509_sign(certificate, signer.key.get(), EVP_sha256()));
  return made;
}

std::string written_by(const auto& write) {
  const Buffer buffer(check(BIO_new(BIO_s_mem())));
  check(write(buffer.get()));
  char* data = nullptr;
  const long bytes = BIO_get_mem_data(buffer.get(), &data);
  return {data, static_cast<std::size_t>(bytes)};
}

std::string pem(const Key& key) {
  return written_by(
      [&](BIO* out) { return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string pem(const Certificate& certificate) {
  return written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

Buffer reader_of(const std::string& text) {
  return Buffer(check(BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))));
}

/// Nothing if there is none, or if it needs a passphrase.
Key read_key(const std::string& text) {
  return Key(
      PEM_read_bio_PrivateKey(reader_of(text).get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr));
}

std::vector<Certificate> read_certificates(const std::string& text) {
  const Buffer reader = reader_of(text);
  std::vector<Certificate> certificates;
  while (Certificate next{PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr)}) {
    certificates.push_back(std::move(next));
  }
  ERR_clear_error();
  return certificates;
}

std::string pem(const std::vector<Certificate>& certificates) {
  std::string text;
  for (const Certificate& certificate : certificates) {
    text += pem(certificate);
  }
  return text;
}

KeyPair create_authority(const std::filesystem::path& file) {
  const Identity authority = make_identity("Tandem authority", nullptr, std::time(nullptr),
                                           {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                            {NID_key_usage, "critical,keyCertSign"},
                                            {NID_subject_key_identifier, "hash"}});
  KeyPair made{pem(authority.key), pem(authority.certificate)};
  support::replace_file(file, made.key + made.chain, 0600, true);
  return made;
}

KeyPair read_authority(const std::filesystem::path& file) {
  const std::string content = support::read_file(file);
  const Key key = read_key(content);
  const std::vector<Certificate> certificates = read_certificates(content);
  if (!key || certificates.size() != 1 || X509_check_private_key(certificates[0].get(), key.get()) != 1) {
    throw std::runtime_error(file.string() +
                             " does not hold a key and its certificate. Restore it, or remove it and give every "
                             "remote user a new profile");
  }
  return {pem(key), pem(certificates)};
}

KeyPair issue_server_certificate(const KeyPair& authority, std::time_t now) {
  const Identity issuer{read_key(authority.key), std::move(read_certificates(authority.chain).at(0))};
  const Identity server = make_identity("tandemd", &issuer, now,
                                        {{NID_basic_constraints, "critical,CA:FALSE"},
                                         {NID_key_usage, "critical,digitalSignature"},
                                         {NID_ext_key_usage, "serverAuth"},
                                         {NID_subject_alt_name, "DNS:tandemd"},
                                         {NID_authority_key_identifier, "keyid"}});
  return {pem(server.key), pem(server.certificate)};
}

/// Why a client that trusts `roots`, or else the system's, would reject the chain on a day that it is valid.
std::string objection(const std::vector<Certificate>& chain, const std::vector<Certificate>& roots,
                      const std::string& name) {
  const Store store(check(X509_STORE_new()));
  if (roots.empty()) {
    check(X509_STORE_set_default_paths(store.get()));
  }
  for (const Certificate& root : roots) {
    check(X509_STORE_add_cert(store.get(), root.get()));
  }
  const Stack offered(check(sk_X509_new_null()));
  for (const Certificate& link : chain) {
    check(sk_X509_push(offered.get(), link.get()));
  }
  const Verification verification(check(X509_STORE_CTX_new()));
  check(X509_STORE_CTX_init(verification.get(), store.get(), chain[0].get(), offered.get()));
  check(X509_STORE_CTX_set_purpose(verification.get(), X509_PURPOSE_SSL_SERVER));
  X509_STORE_CTX_set_flags(verification.get(), X509_V_FLAG_NO_CHECK_TIME);
  check(X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(verification.get()), name.data(), name.size()));
  return X509_verify_cert(verification.get()) == 1
             ? ""
             : X509_verify_cert_error_string(X509_STORE_CTX_get_error(verification.get()));
}

}  // namespace

SiteCertificate read_site_certificate(const SiteCertificateFiles& files, const FileReader& read) {
  const auto certificates_in = [&](const std::filesystem::path& file) {
    std::vector<Certificate> certificates = read_certificates(read(file));
    if (certificates.empty()) {
      throw std::runtime_error(file.string() + " holds no certificate in PEM");
    }
    return certificates;
  };
  const std::vector<Certificate> chain = certificates_in(files.certificate);
  const auto roots = files.authority.empty() ? std::vector<Certificate>() : certificates_in(files.authority);
  const Key key = read_key(read(files.key));
  if (!key || X509_check_private_key(chain[0].get(), key.get()) != 1) {
    throw std::runtime_error(
        fmt::format("{} does not hold the key of the first certificate in {}, in PEM and with no "
                    "passphrase",
                    files.key.string(), files.certificate.string()));
  }
  if (const std::string problem = objection(chain, roots, files.name); !problem.empty()) {
    throw std::runtime_error(fmt::format("clients that trust {} would not accept {} for {}: {}",
                                         roots.empty() ? "the system's authorities" : files.authority.string(),
                                         files.certificate.string(), files.name, problem));
  }
  std::tm expiry{};
  check(ASN1_TIME_to_tm(X509_get0_notAfter(chain[0].get()), &expiry));
  return {{pem(key), pem(chain)}, files.name, pem(roots), timegm(&expiry)};
}

Certificates::Certificates(const std::filesystem::path& authority_file)
    : authority_(exists(authority_file) ? read_authority(authority_file) : create_authority(authority_file)) {}

void Certificates::renew(std::optional<SiteCertificate> site) {
  const std::scoped_lock lock(mutex_);
  site_ = std::move(site);
  served_.reset();
}

std::shared_ptr<const std::vector<KeyPair>> Certificates::served(std::time_t now) {
  const std::scoped_lock lock(mutex_);
  if (!served_ || now < issued_ || now >= issued_ + renewal_age) {
    std::vector<KeyPair> pairs{issue_server_certificate(authority_, now)};
    if (site_) {
      pairs.insert(pairs.begin(), site_->pair);
    }
    served_ = std::make_shared<const std::vector<KeyPair>>(std::move(pairs));
    issued_ = now;
  }
  return served_;
}

Certificates::Trust Certificates::trust() const {
  const std::scoped_lock lock(mutex_);
  return site_ ? Trust{site_->authority, site_->name} : Trust{authority_.chain, ""};
}

std::optional<std::time_t> Certificates::site_expiry() const {
  const std::scoped_lock lock(mutex_);
  return site_ ? std::optional(site_->expires) : std::nullopt;
}

}  // namespace tandem::daemon
