// A JSON value under construction. It keeps the JSON library's headers in one file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pairsum::cli {

/// The constructors are implicit, so that `set` and `push` take plain values.
class Json {
 public:
  Json();  ///< null
  Json(bool value);
  Json(int value) : Json(std::int64_t{value}) {}
  Json(std::int64_t value);
  Json(std::uint64_t value);
  Json(double value);  ///< null unless finite
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  Json(const std::vector<double>& values);
  template <class T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(value);
  }
  Json(Json&&) noexcept;
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json array();

  /// Makes a null an object. Keys keep the order in which they were first set.
  Json& set(const std::string& key, Json value);
  Json& push(Json value);

  /// One line of ASCII. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string dump() const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

/// An object that is written piece by piece, so that its long arrays are never held whole.
class JsonDocument {
 public:
  using Sink = std::function<void(std::string_view)>;
  using Element = std::function<Json(std::int64_t)>;

  /// Keys keep the order in which they were first set.
  void set(const std::string& key, const Json& value);
  /// An array, for each of whose elements `write` calls `element`.
  void set_array(const std::string& key, std::int64_t count, Element element);
  [[nodiscard]] bool has(const std::string& key) const;

  /// The text of `Json::dump`, and a line end.
  void write(const Sink& sink) const;

 private:
  using Writer = std::function<void(const Sink&)>;
  using Member = std::pair<std::string, Writer>;

  void put(const std::string& key, Writer writer);

  std::vector<Member> members_;
};

}  // namespace pairsum::cli
