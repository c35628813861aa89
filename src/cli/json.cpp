#include "cli/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace pairsum::cli {

struct Json::Value {
  nlohmann::ordered_json json{};
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(std::int64_t value) : Json() { value_->json = value; }
Json::Json(std::uint64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view value) : Json() { value_->json = std::string(value); }
Json::Json(const std::vector<double>& values) : Json() { value_->json = values; }
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::array() {
  Json result;
  result.value_->json = nlohmann::ordered_json::array();
  return result;
}

Json& Json::set(const std::string& key, Json value) {
  value_->json[key] = std::move(value.value_->json);
  return *this;
}

Json& Json::push(Json value) {
  value_->json.push_back(std::move(value.value_->json));
  return *this;
}

std::string Json::dump() const {
  return value_->json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

void JsonDocument::set(const std::string& key, const Json& value) {
  put(key, [text = value.dump()](const Sink& sink) { sink(text); });
}

void JsonDocument::set_array(const std::string& key, std::int64_t count, Element element) {
  put(key, [count, element = std::move(element)](const Sink& sink) {
    sink("[");
    for (std::int64_t i = 0; i < count; ++i) sink((i > 0 ? "," : "") + element(i).dump());
    sink("]");
  });
}

void JsonDocument::put(const std::string& key, Writer writer) {
  const auto found = std::ranges::find(members_, key, &Member::first);
  if (found == members_.end()) {
    members_.emplace_back(key, std::move(writer));
  } else {
    found->second = std::move(writer);
  }
}

bool JsonDocument::has(const std::string& key) const {
  return std::ranges::find(members_, key, &Member::first) != members_.end();
}

void JsonDocument::write(const Sink& sink) const {
  constexpr std::size_t kPieceBytes = 1 << 20;
  std::string pending = "{";
  const Sink collect = [&](std::string_view text) {
    if (pending.size() >= kPieceBytes) sink(std::exchange(pending, {}));
    pending += text;
  };
  for (const Member& member : members_) {
    collect((&member == members_.data() ? "" : ",") + Json(member.first).dump() + ':');
    member.second(collect);
  }
  sink(pending + "}\n");
}

}  // namespace pairsum::cli
