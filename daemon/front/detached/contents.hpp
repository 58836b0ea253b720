// The bytes that detached jobs take and give, in the journal.
#pragma once

#include <span>
#include <string>

#include "daemon/front/detached/journal_file.hpp"
#include "support/hash.hpp"
#include "tandem/v1/detached.pb.h"

namespace tandem::daemon {

struct StoredContent {
  [[nodiscard]] std::uint64_t piece_count() const;
  [[nodiscard]] bool is_whole() const { return !sha256.empty(); }

  std::uint64_t id = 0;
  std::uint64_t bytes = 0;
  std::string sha256 = {};
};

struct UnstoredPiece {
  std::uint64_t content;
  std::uint64_t number;
  std::string data;
};

// These take part in a caller's transaction.
namespace contents {

/// Finds the owner's upload, or sets room aside for it. Throws Refusal if it is known with another size.
StoredContent claim_upload(Database& database, const std::string& owner, const v1::Content& content);
std::uint64_t add_result(Database& database, const std::string& owner, std::uint64_t bytes);
/// Drops those of contents that have been given up.
void store(Database& database, std::span<const UnstoredPiece> pieces);
void seal(Database& database, std::uint64_t content, const std::string& sha256);
/// Where an upload is to go on. That is at its last piece at the latest, whose arrival completes it.
std::uint64_t resume_offset(Database& database, const StoredContent& content);

/// Gives up uploads that no job has used since then: the owner's, or everybody's if that is empty.
void give_up_idle(Database& database, const std::string& owner, std::int64_t since);
/// Deletes a few megabytes of what has been given up. Returns whether there was any.
bool sweep(Database& database);

}  // namespace contents

/// Throws Refusal if the content has been removed.
std::string read_piece(JournalFile& journal, std::uint64_t content, std::uint64_t number);

/// Stores the pieces of one call, and seals each content that they complete if it has the hash that it was promised.
class UploadIntake {
 public:
  UploadIntake(JournalFile& journal, std::string owner) : journal_(journal), owner_(std::move(owner)) {}

  /// Throws Refusal.
  void take(v1::Piece piece);

 private:
  void turn_to(const v1::Piece& piece);

  JournalFile& journal_;
  const std::string owner_;
  std::string name_;
  StoredContent content_;
  /// The hash has taken the pieces before this one.
  std::uint64_t next_ = 0;
  support::Sha256 hash_;
};

}  // namespace tandem::daemon
