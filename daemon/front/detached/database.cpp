#include "daemon/front/detached/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "support/error.hpp"

namespace tandem::daemon {
namespace {

/// For a backup that is just reading, or recovering the log.
constexpr int lock_patience_ms = 10'000;

void check(int result, sqlite3* connection) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) {
    return;
  }
  const int cause = result == SQLITE_IOERR || result == SQLITE_CANTOPEN ? sqlite3_system_errno(connection) : 0;
  if (result == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
    throw DatabaseError("the node's disk is full", true);
  }
  std::string message = std::string("the journal failed: ") + sqlite3_errmsg(connection);
  throw DatabaseError(cause != 0 ? message + ": " + std::generic_category().message(cause) : message, false);
}

/// SQLite's own file system would resolve a path through /proc/self/fd into one that the front may not enter.
const char* file_system_that_keeps_paths() {
  static sqlite3_vfs* const registered = [] {
    static sqlite3_vfs system = *sqlite3_vfs_find(nullptr);
    system.zName = "tandem";
    system.xFullPathname = [](sqlite3_vfs*, const char* path, int room, char* full) {
      sqlite3_snprintf(room, full, "%s", path);
      return std::char_traits<char>::length(path) < static_cast<std::size_t>(room) ? SQLITE_OK : SQLITE_CANTOPEN;
    };
    sqlite3_vfs_register(&system, 0);
    return &system;
  }();
  return registered->zName;
}

}  // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

bool Rows::next() {
  if (!statement_) {
    return false;
  }
  const int result = sqlite3_step(statement_.get());
  check(result, sqlite3_db_handle(statement_.get()));
  if (result == SQLITE_DONE) {
    // Another step would run it again.
    statement_.reset();
  }
  return result == SQLITE_ROW;
}

std::uint64_t Rows::number(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, data + sqlite3_column_bytes(statement_.get(), column)};
}

void Rows::bind(int place, std::int64_t number) {
  check(sqlite3_bind_int64(statement_.get(), place, number), sqlite3_db_handle(statement_.get()));
}

// A null pointer would bind NULL.
void Rows::bind(int place, std::string_view text) {
  check(sqlite3_bind_text64(statement_.get(), place, text.empty() ? "" : text.data(), text.size(), SQLITE_TRANSIENT,
                            SQLITE_UTF8),
        sqlite3_db_handle(statement_.get()));
}

void Rows::bind(int place, Bytes bytes) {
  check(sqlite3_bind_blob64(statement_.get(), place, bytes.view.empty() ? "" : bytes.view.data(), bytes.view.size(),
                            SQLITE_STATIC),
        sqlite3_db_handle(statement_.get()));
}

Database::Database(const std::filesystem::path& file) : connection_(nullptr, sqlite3_close) {
  // SQLite gives its other files the mode of this one.
  close(support::check_errno(open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                             "cannot open " + file.string()));
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(file.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                     file_system_that_keeps_paths());
  connection_.reset(connection);
  check(result, connection);
  sqlite3_busy_timeout(connection, lock_patience_ms);
  execute("PRAGMA synchronous = FULL");
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) {
    sqlite3_finalize(statement);
  }
}

void Database::execute(const std::string& statements) {
  check(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr), connection_.get());
}

sqlite3_stmt* Database::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    check(sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
          connection_.get());
  }
  return statement;
}

bool Database::changed() const { return sqlite3_changes(connection_.get()) > 0; }

void Database::transaction(Outlasts outlasts, const std::function<void()>& body) {
  if (outlasts != outlasts_) {
    execute(outlasts == Outlasts::power_cut ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    outlasts_ = outlasts;
  }
  change("BEGIN IMMEDIATE");
  try {
    body();
    change("COMMIT");
  } catch (...) {
    // After some failures SQLite has rolled back by itself, and this one fails harmlessly.
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace tandem::daemon
