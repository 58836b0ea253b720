#include "daemon/front/detached/journal_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "daemon/front/log.hpp"
#include "support/descriptor.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;

/// "Tndm".
constexpr std::uint64_t application_id = 0x546e646d;
constexpr std::uint64_t reserve_bytes = std::uint64_t{4} << 20;
/// For the write-ahead log, and for what it adds to the file at its next checkpoint.
constexpr std::uint64_t margin_bytes = std::uint64_t{80} << 20;

constexpr const char* layout = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL";
// Debian's SQLite would overwrite all that is deleted.
constexpr const char* settings = R"(
PRAGMA journal_mode = WAL;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA journal_size_limit = 41943040;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
)";

// Users are named by their keys, times are seconds since 1970, and states are those of detached.proto.
constexpr const char* schema = R"(
CREATE TABLE node (next_job INTEGER NOT NULL, submissions INTEGER NOT NULL, boot TEXT NOT NULL) STRICT;
INSERT INTO node VALUES (1, 0, '');

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  owner TEXT NOT NULL,
  key TEXT NOT NULL,
  -- How the owner was recognised: by a credential's hash, or if that is empty by a user id.
  credential TEXT NOT NULL,
  uid INTEGER NOT NULL,
  label TEXT NOT NULL,
  name TEXT NOT NULL,
  rank INTEGER NOT NULL,
  -- Equal for jobs that may share an executor.
  kin TEXT NOT NULL,
  state INTEGER NOT NULL,
  -- How many of the jobs in `awaits` have yet to succeed.
  awaited INTEGER NOT NULL,
  reason TEXT NOT NULL DEFAULT '',
  submitted INTEGER NOT NULL,
  started INTEGER NOT NULL DEFAULT 0,
  ended INTEGER NOT NULL DEFAULT 0,
  starts INTEGER NOT NULL DEFAULT 0,
  crashes INTEGER NOT NULL DEFAULT 0,
  mishaps INTEGER NOT NULL DEFAULT 0,
  -- Serialised Progress and Submission messages.
  progress BLOB NOT NULL,
  submission BLOB NOT NULL,
  UNIQUE (owner, key)
) STRICT;
CREATE INDEX jobs_by_owner ON jobs (owner);
CREATE INDEX jobs_by_end ON jobs (ended) WHERE ended > 0;
CREATE INDEX ready_jobs ON jobs (owner, rank DESC) WHERE state = 1 AND awaited = 0;
CREATE INDEX ready_kin ON jobs (kin) WHERE state = 1 AND awaited = 0;

CREATE TABLE awaits (
  producer INTEGER NOT NULL,
  job INTEGER NOT NULL,
  PRIMARY KEY (producer, job)
) STRICT, WITHOUT ROWID;

CREATE TABLE logs (job INTEGER PRIMARY KEY, owner TEXT NOT NULL, text BLOB NOT NULL) STRICT;

CREATE TABLE contents (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  -- NULL once it is given up, until its pieces have been deleted.
  owner TEXT,
  -- An upload is found by this hash. NULL for a result.
  name TEXT,
  bytes INTEGER NOT NULL,
  -- Set once all its pieces are there.
  sha256 TEXT,
  -- When an upload that no job uses was last asked for or added to; else NULL.
  idle_since INTEGER,
  UNIQUE (owner, name)
) STRICT;
CREATE INDEX idle_contents ON contents (idle_since) WHERE idle_since IS NOT NULL;

CREATE TABLE pieces (
  content INTEGER NOT NULL,
  number INTEGER NOT NULL,
  data BLOB NOT NULL,
  UNIQUE (content, number)
) STRICT;

-- A job's places are its programs, its graphs, its inputs and its outputs, in that order.
CREATE TABLE uses (
  job INTEGER NOT NULL,
  place INTEGER NOT NULL,
  content INTEGER NOT NULL,
  PRIMARY KEY (job, place)
) STRICT, WITHOUT ROWID;
CREATE INDEX uses_by_content ON uses (content);

-- Triggers keep these two. A job's row is charged 1 KiB beside its submission, and a content's 256 bytes.
CREATE TABLE accounts (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE counts (
  owner TEXT NOT NULL,
  state INTEGER NOT NULL,
  jobs INTEGER NOT NULL,
  PRIMARY KEY (owner, state)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
  UPDATE accounts SET bytes = bytes + 1024 + length(NEW.submission) WHERE owner = NEW.owner;
  INSERT INTO counts VALUES (NEW.owner, NEW.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER job_changed AFTER UPDATE OF state ON jobs BEGIN
  UPDATE counts SET jobs = jobs - 1 WHERE owner = OLD.owner AND state = OLD.state;
  INSERT INTO counts VALUES (NEW.owner, NEW.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
  UPDATE accounts SET bytes = bytes - 1024 - length(OLD.submission) WHERE owner = OLD.owner;
  UPDATE counts SET jobs = jobs - 1 WHERE owner = OLD.owner AND state = OLD.state;
  DELETE FROM logs WHERE job = OLD.id;
  DELETE FROM uses WHERE job = OLD.id;
END;
CREATE TRIGGER log_added AFTER INSERT ON logs BEGIN
  UPDATE accounts SET bytes = bytes + length(NEW.text) WHERE owner = NEW.owner;
END;
CREATE TRIGGER log_removed AFTER DELETE ON logs BEGIN
  UPDATE accounts SET bytes = bytes - length(OLD.text) WHERE owner = OLD.owner;
END;
CREATE TRIGGER content_added AFTER INSERT ON contents BEGIN
  INSERT INTO accounts VALUES (NEW.owner, 256 + NEW.bytes) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER content_given_up AFTER UPDATE OF owner ON contents BEGIN
  UPDATE accounts SET bytes = bytes - 256 - OLD.bytes WHERE owner = OLD.owner;
END;
CREATE TRIGGER use_added AFTER INSERT ON uses BEGIN
  UPDATE contents SET idle_since = NULL WHERE id = NEW.content AND idle_since IS NOT NULL;
END;
CREATE TRIGGER use_removed AFTER DELETE ON uses WHEN NOT EXISTS (SELECT 1 FROM uses WHERE content = OLD.content) BEGIN
  UPDATE contents SET owner = NULL WHERE id = OLD.content;
END;
)";

}  // namespace

JournalFile::JournalFile(fs::path file) : file_(std::move(file)), reserve_(file_.string() + "-reserve") {
  try {
    try {
      open();
    } catch (const DatabaseError& error) {
      // Closing it may take whatever room there is.
      database_.reset();
      if (!error.disk_is_full() || !give_up_reserve()) {
        throw;
      }
      open();
    }
  } catch (const DatabaseError& error) {
    throw std::runtime_error(fmt::format("cannot use {}: {}", file_.string(), error.what()));
  }
}

void JournalFile::open() {
  Database& database = database_.emplace(file_);
  const bool is_new = database.number("SELECT count(*) FROM sqlite_schema") == 0;
  if (!is_new && database.number("PRAGMA application_id") != application_id) {
    throw DatabaseError("it is some other database", false);
  }
  if (const std::uint64_t version = database.number("PRAGMA user_version"); version > format_version) {
    throw DatabaseError(fmt::format("it is of version {}, but this daemon reads version {}", version, format_version),
                        false);
  }
  if (is_new) {
    database.execute(layout);
  }
  database.execute(settings);
  if (is_new) {
    database.transaction(Database::Outlasts::crash, [&] {
      database.execute(schema);
      database.execute(
          fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, format_version));
    });
  }
}

void JournalFile::write(Database::Outlasts outlasts, const Body& body) {
  const std::scoped_lock lock(mutex_);
  database_->transaction(outlasts, [&] { body(*database_); });
}

void JournalFile::write_in_need(Database::Outlasts outlasts, const Body& body) {
  try {
    write(outlasts, body);
  } catch (const DatabaseError& error) {
    if (!error.disk_is_full()) {
      throw;
    }
    checkpoint();
    give_up_reserve();
    write(outlasts, body);
  }
}

void JournalFile::settle() {
  if (std::error_code unknown; bytes() > fs::file_size(file_, unknown) + reserve_bytes / 4) {
    checkpoint();
  }
}

/// The write-ahead log then starts again, in the room that it has.
void JournalFile::checkpoint() {
  try {
    read([](Database& database) { database.execute("PRAGMA wal_checkpoint(PASSIVE)"); });
  } catch (const DatabaseError& error) {
    log_warning(std::string("the journal's log is not folded into its file: ") + error.what());
  }
}

std::uint64_t JournalFile::bytes() {
  const std::scoped_lock lock(mutex_);
  return database_->number("PRAGMA page_count") * database_->number("PRAGMA page_size");
}

bool JournalFile::give_up_reserve() const {
  std::error_code ignored;
  return fs::remove(reserve_, ignored);
}

void JournalFile::require_room(std::uint64_t bytes) const {
  // Pages have headers, and an index.
  const std::uint64_t needed = bytes + bytes / 256 + margin_bytes;
  if (const std::uint64_t available = free_bytes(); available < needed) {
    throw DatabaseError(
        fmt::format("the node's disk is full: {} MiB are needed, and {} are free", (needed >> 20) + 1, available >> 20),
        true);
  }
  if (const support::Descriptor reserve(::open(reserve_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      reserve && posix_fallocate(reserve.get(), 0, reserve_bytes) != 0) {
    give_up_reserve();
  }
}

bool JournalFile::shrink() {
  std::uint64_t unused_pages = 0;
  bool shrank = false;
  write_in_need(Database::Outlasts::crash, [&](Database& database) {
    shrank = database.number("PRAGMA freelist_count") > 0;
    if (shrank) {
      database.execute("PRAGMA incremental_vacuum(64)");
      unused_pages = database.number("PRAGMA freelist_count");
    }
  });
  if (shrank && unused_pages == 0) {
    // The file is cut only by a checkpoint.
    checkpoint();
  }
  return unused_pages > 0;
}

}  // namespace tandem::daemon
