// The little of SQLite that the journal needs.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>

struct sqlite3;
struct sqlite3_stmt;

namespace tandem::daemon {

class DatabaseError : public std::runtime_error {
 public:
  DatabaseError(const std::string& message, bool disk_is_full) : std::runtime_error(message), full_(disk_is_full) {}
  [[nodiscard]] bool disk_is_full() const { return full_; }

 private:
  bool full_;
};

/// Marks a value as a blob. Strings are text.
struct Bytes {
  std::string_view view;
};

/// A statement that is being run, on its present row.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}

  /// False after the last.
  bool next();
  /// NULL reads as 0, and as no bytes.
  [[nodiscard]] std::uint64_t number(int column) const;
  [[nodiscard]] std::string bytes(int column) const;

 private:
  friend class Database;
  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };

  void bind(int place, std::int64_t number);
  void bind(int place, std::string_view text);
  void bind(int place, Bytes bytes);

  std::unique_ptr<sqlite3_stmt, Reset> statement_;
};

/// Not thread-safe. Calls throw DatabaseError.
class Database {
 public:
  /// Creates the file, for its owner only, if it is missing.
  explicit Database(const std::filesystem::path& file);
  ~Database();

  /// For any number of statements without values.
  void execute(const std::string& statements);

  /// `sql` is a literal, and is prepared once. Blobs must outlive the rows.
  template <typename... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    int place = 0;
    (rows.bind(++place, values), ...);
    return rows;
  }
  /// The first column of the first row, or 0.
  template <typename... Values>
  std::uint64_t number(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    const std::uint64_t first = rows.next() ? rows.number(0) : 0;
    // A statement that writes may report a failure at its end.
    while (rows.next()) {
    }
    return first;
  }
  /// Returns whether it changed any row.
  template <typename... Values>
  bool change(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changed();
  }

  /// What a transaction outlasts once it is committed. One that outlasts a power cut saves all earlier ones too.
  enum class Outlasts : std::uint8_t { crash, power_cut };
  /// Takes back what `body` did if it throws.
  void transaction(Outlasts outlasts, const std::function<void()>& body);

 private:
  sqlite3_stmt* prepared(const char* sql);
  [[nodiscard]] bool changed() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
  Outlasts outlasts_ = Outlasts::power_cut;
};

}  // namespace tandem::daemon
