#include "daemon/front/identity/certificates.hpp"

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

constexpr int valid_days = 30 * 365;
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
Identity make_identity(const char* name, const Identity* issuer,
                       std::initializer_list<std::pair<int, const char*>> extensions) {
  Identity made{Key(check(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))), Certificate(check(X509_new()))};
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();

  check(X509_set_version(certificate, X509_VERSION_3));
  const Number serial(check(BN_new()));
  check(BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY));
  check(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)));
  check(X509_time_adj_ex(X509_getm_notBefore(certificate), -backdated_days, 0, nullptr));
  check(X509_time_adj_ex(X509_getm_notAfter(certificate), valid_days, 0, nullptr));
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

Identity create_authority(const std::filesystem::path& file) {
  Identity authority = make_identity("Tandem authority", nullptr,
                                     {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                      {NID_key_usage, "critical,keyCertSign"},
                                      {NID_subject_key_identifier, "hash"}});
  support::replace_file(file, pem(authority.key) + pem(authority.certificate), 0600, true);
  return authority;
}

Identity read_authority(const std::filesystem::path& file) {
  const std::string content = support::read_file(file);
  const auto reader = [&] { return Buffer(check(BIO_new_mem_buf(content.data(), static_cast<int>(content.size())))); };
  Identity authority{Key(PEM_read_bio_PrivateKey(reader().get(), nullptr, nullptr, nullptr)),
                     Certificate(PEM_read_bio_X509(reader().get(), nullptr, nullptr, nullptr))};
  if (!authority.key || !authority.certificate ||
      X509_check_private_key(authority.certificate.get(), authority.key.get()) != 1) {
    throw std::runtime_error(file.string() +
                             " does not hold a key and its certificate. Restore it, or remove it and give every "
                             "remote user a new profile");
  }
  return authority;
}

}  // namespace

Certificates issue_certificates(const std::filesystem::path& authority_file) {
  const Identity authority =
      std::filesystem::exists(authority_file) ? read_authority(authority_file) : create_authority(authority_file);
  const Identity server = make_identity("tandemd", &authority,
                                        {{NID_basic_constraints, "critical,CA:FALSE"},
                                         {NID_key_usage, "critical,digitalSignature"},
                                         {NID_ext_key_usage, "serverAuth"},
                                         {NID_subject_alt_name, "DNS:tandemd"},
                                         {NID_authority_key_identifier, "keyid"}});
  return {pem(authority.certificate), pem(server.certificate), pem(server.key)};
}

}  // namespace tandem::daemon
