#include "runtime/io/json.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "dsl/error.hpp"
#include "jit/support/text.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;

/// Counts brackets and commas, which takes no memory and a fraction of the parser's time. It needs no valid syntax: the
/// parser stops at the first fault, and up to there the counts are right.
void check_json_limits(std::string_view text, const JsonLimits& limits) {
  std::vector<std::size_t> entries;  // Of each list or object that is open.
  std::size_t values = 1;
  bool expects_entry = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t') continue;
    if (letter == ']' || letter == '}') {
      if (entries.size() <= 1) return;
      entries.pop_back();
    } else if (expects_entry) {
      if (++values > limits.values) throw Error("the JSON has more than {} values, which is the limit", limits.values);
      if (++entries.back() > limits.entries) {
        throw Error("a list or object in the JSON has more than {} entries, which is the limit", limits.entries);
      }
    }
    const bool opens = letter == '[' || letter == '{';
    if (opens) entries.push_back(0);
    if (entries.empty()) continue;
    if (entries.size() > limits.depth) throw Error("the JSON nests deeper than the limit of {} levels", limits.depth);
    expects_entry = opens || letter == ',';
    if (letter == '"') {
      while (++at < text.size() && text[at] != '"') at += text[at] == '\\' ? 1 : 0;
    }
  }
}

/// The library's destructor takes memory for a list of the children, and ends the process if there is none.
void empty_from_the_leaves(json& value) {
  if (!value.is_structured()) return;
  for (json& child : value) empty_from_the_leaves(child);
  value.clear();
}

/// Builds the document from the parser's events.
class StrictJsonBuilder {
 public:
  explicit StrictJsonBuilder(json& root) : next_member_(&root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*spelling*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(json::binary_t& /*never in text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(json::object()); }
  bool start_array(std::size_t /*size*/) { return open(json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    const auto [member, is_new] = open_.back()->get_ref<json::object_t&>().emplace(std::move(name), nullptr);
    if (!is_new) throw Error("the key {} appears twice in one object", in_quotes(member->first));
    next_member_ = &member->second;
    return true;
  }

  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const json::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);            // The library's error code.
    reason = reason.substr(0, reason.find("; last read"));  // Raw bytes of the file, of any length.
    throw Error("invalid JSON: {}", reason.substr(0, 300));
  }

 private:
  json& place(json value) {
    if (!open_.empty() && open_.back()->is_array()) return open_.back()->emplace_back(std::move(value));
    return *next_member_ = std::move(value);
  }

  bool add(json value) {
    place(std::move(value));
    return true;
  }

  bool open(json container) {
    open_.push_back(&place(std::move(container)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<json*> open_;
  json* next_member_;
};

const json& expect_json(bool holds, const json& value, std::string_view what, std::string_view wanted) {
  if (holds) return value;
  if (value.is_structured()) throw Error("{} must be {}, but is an {}", what, wanted, value.type_name());
  throw Error("{} must be {}, but is {}", what, wanted,
              value.is_string() ? in_quotes(value.get_ref<const std::string&>()) : value.dump());
}

}  // namespace

json parse_json(std::string_view text, const JsonLimits& limits) {
  if (text.size() > limits.bytes) throw Error("the JSON has {} bytes, but the limit is {}", text.size(), limits.bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) throw Error("the text is UTF-16; save it as UTF-8");
  // The parser would take a zero byte for the end, and ignore what follows.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    throw Error("invalid JSON: a zero byte at offset {}", zero);
  }
  check_json_limits(text, limits);
  json root;
  try {
    StrictJsonBuilder builder(root);
    json::sax_parse(text.data(), text.data() + text.size(), &builder);
  } catch (...) {
    empty_from_the_leaves(root);
    throw;
  }
  return root;
}

const json& json_object(const json& value, std::string_view what) {
  return expect_json(value.is_object(), value, what, "an object");
}

const json& json_array(const json& value, std::string_view what) {
  return expect_json(value.is_array(), value, what, "a list");
}

const std::string& json_string(const json& value, std::string_view what) {
  return expect_json(value.is_string(), value, what, "a string").get_ref<const std::string&>();
}

bool json_bool(const json& value, std::string_view what) {
  return expect_json(value.is_boolean(), value, what, "true or false").get<bool>();
}

double json_number(const json& value, std::string_view what) {
  return expect_json(value.is_number(), value, what, "a number").get<double>();
}

std::int64_t json_integer(const json& value, std::string_view what) {
  expect_json(value.is_number_integer(), value, what, "an integer");
  const bool fits =
      !value.is_number_unsigned() || value.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  return expect_json(fits, value, what, "below 2^63").get<std::int64_t>();
}

std::vector<std::int64_t> json_integers(const json& value, std::string_view what) {
  const std::string entry_name = message("each entry of {}", what);
  std::vector<std::int64_t> integers;
  for (const json& entry : json_array(value, what)) integers.push_back(json_integer(entry, entry_name));
  return integers;
}

const json& json_member(const json& object, std::string_view key, std::string_view what) {
  const auto member = json_object(object, what).find(std::string(key));
  if (member == object.end()) throw Error("{} has no {}", what, in_quotes(key));
  return *member;
}

const json* json_optional(const json& object, std::string_view key) {
  const auto member = object.find(std::string(key));
  return member == object.end() || member->is_null() ? nullptr : &*member;
}

void check_json_keys(const json& object, std::initializer_list<std::string_view> known, std::string_view what) {
  for (const auto& member : json_object(object, what).get_ref<const json::object_t&>()) {
    if (std::find(known.begin(), known.end(), member.first) == known.end()) {
      throw Error("{} has the unknown key {}; the keys are {}", what, in_quotes(member.first), comma_separated(known));
    }
  }
}

}  // namespace tilery::detail
