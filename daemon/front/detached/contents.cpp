#include "daemon/front/detached/contents.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "wire/detached_limits.hpp"

namespace tandem::daemon {
namespace {

using wire::piece_bytes;

StoredContent find_upload(Database& database, const std::string& owner, const std::string& name) {
  Rows row = database.query("SELECT id, bytes, sha256 FROM contents WHERE owner = ? AND name = ?", owner, name);
  return row.next() ? StoredContent{row.number(0), row.number(1), row.bytes(2)} : StoredContent();
}

void touch(Database& database, std::uint64_t content) {
  database.change("UPDATE contents SET idle_since = unixepoch() WHERE id = ? AND idle_since IS NOT NULL", content);
}

}  // namespace

std::uint64_t StoredContent::piece_count() const { return (bytes + piece_bytes - 1) / piece_bytes; }

StoredContent contents::claim_upload(Database& database, const std::string& owner, const v1::Content& content) {
  StoredContent found = find_upload(database, owner, content.sha256());
  if (found.id == 0) {
    found.bytes = content.bytes();
    found.id = database.number(
        "INSERT INTO contents (owner, name, bytes, idle_since) VALUES (?, ?, ?, unixepoch()) RETURNING id", owner,
        content.sha256(), content.bytes());
  } else if (found.bytes != content.bytes()) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("the content {} is said to have both {} and {} bytes",
                                                      content.sha256(), found.bytes, content.bytes()));
  } else {
    touch(database, found.id);
  }
  return found;
}

std::uint64_t contents::add_result(Database& database, const std::string& owner, std::uint64_t bytes) {
  return database.number("INSERT INTO contents (owner, bytes) VALUES (?, ?) RETURNING id", owner, bytes);
}

void contents::store(Database& database, std::span<const UnstoredPiece> pieces) {
  for (const UnstoredPiece& piece : pieces) {
    if (database.number("SELECT owner IS NOT NULL AND sha256 IS NULL FROM contents WHERE id = ?", piece.content) != 0) {
      database.change("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)", piece.content, piece.number, Bytes{piece.data});
    }
  }
}

void contents::seal(Database& database, std::uint64_t content, const std::string& sha256) {
  database.change("UPDATE contents SET sha256 = ? WHERE id = ?", sha256, content);
}

std::uint64_t contents::resume_offset(Database& database, const StoredContent& content) {
  const std::uint64_t stored = database.number("SELECT max(number) + 1 FROM pieces WHERE content = ?", content.id);
  return std::min(stored, content.piece_count() - 1) * piece_bytes;
}

void contents::give_up_idle(Database& database, const std::string& owner, std::int64_t since) {
  database.change(
      "UPDATE contents INDEXED BY idle_contents SET owner = NULL, idle_since = NULL "
      "WHERE idle_since IS NOT NULL AND idle_since < ?2 AND ?1 IN (owner, '')",
      owner, since);
}

bool contents::sweep(Database& database) {
  constexpr std::uint64_t most_bytes = 8 * piece_bytes;
  constexpr std::uint64_t bytes_for_rows = 64 << 10;
  std::uint64_t swept = 0;
  while (swept < most_bytes) {
    const std::uint64_t content = database.number("SELECT id FROM contents WHERE owner IS NULL LIMIT 1");
    if (content == 0) {
      break;
    }
    // The last goes first, which is likely to be at the file's end.
    if (const std::uint64_t piece =
            database.number("SELECT rowid FROM pieces WHERE content = ? ORDER BY number DESC LIMIT 1", content)) {
      swept += database.number("SELECT length(data) FROM pieces WHERE rowid = ?", piece);
      database.change("DELETE FROM pieces WHERE rowid = ?", piece);
    } else {
      database.change("DELETE FROM contents WHERE id = ?", content);
    }
    swept += bytes_for_rows;
  }
  return swept > 0;
}

std::string read_piece(JournalFile& journal, std::uint64_t content, std::uint64_t number) {
  return journal.read([&](Database& database) {
    Rows row = database.query("SELECT data FROM pieces WHERE content = ? AND number = ?", content, number);
    if (!row.next()) {
      throw Refusal(grpc::NOT_FOUND, "the data has been removed");
    }
    return row.bytes(0);
  });
}

void UploadIntake::turn_to(const v1::Piece& piece) {
  const std::uint64_t due = journal_.read([&](Database& database) {
    content_ = find_upload(database, owner_, piece.sha256());
    return contents::resume_offset(database, content_);
  });
  if (content_.id == 0) {
    throw Refusal(grpc::NOT_FOUND, "no submission is waiting for the content " + printable(piece.sha256()));
  }
  if (piece.offset() > due) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("a piece at {} came where {} was due", piece.offset(), due));
  }
  name_ = piece.sha256();
  hash_ = {};
  for (next_ = 0; !content_.is_whole() && next_ < piece.offset() / piece_bytes; ++next_) {
    hash_.add(read_piece(journal_, content_.id, next_));
  }
}

void UploadIntake::take(v1::Piece piece) {
  if (content_.id == 0 || piece.sha256() != name_ || (!content_.is_whole() && piece.offset() != next_ * piece_bytes)) {
    turn_to(piece);
  }
  if (content_.is_whole()) {
    return;
  }
  if (piece.offset() % piece_bytes != 0 ||
      piece.data().size() != std::min<std::uint64_t>(piece_bytes, content_.bytes - piece.offset())) {
    throw Refusal(grpc::INVALID_ARGUMENT, "each piece but a content's last must have 1 MiB");
  }
  journal_.require_room(piece_bytes);

  const UnstoredPiece unstored{content_.id, next_++, std::move(*piece.mutable_data())};
  const bool is_last = next_ == content_.piece_count();
  hash_.add(unstored.data);
  const bool is_wrong = is_last && hash_.finish() != name_;
  journal_.write(Database::Outlasts::crash, [&](Database& database) {
    // Two calls may bring the same content at once. What each has hashed must be what is stored.
    const std::uint64_t differs = database.number("SELECT data != ? FROM pieces WHERE content = ? AND number = ?",
                                                  Bytes{unstored.data}, unstored.content, unstored.number);
    if (is_wrong || differs != 0) {
      database.change("UPDATE contents SET owner = NULL, idle_since = NULL WHERE id = ? AND sha256 IS NULL",
                      content_.id);
      return;
    }
    contents::store(database, {&unstored, 1});
    touch(database, content_.id);
    if (is_last) {
      contents::seal(database, content_.id, name_);
    }
  });
  if (is_wrong) {
    throw Refusal(grpc::INVALID_ARGUMENT,
                  "an input does not have the SHA-256 that was given for it; did its file "
                  "change during the upload?");
  }
  if (is_last) {
    content_.sha256 = name_;
  }
}

}  // namespace tandem::daemon
