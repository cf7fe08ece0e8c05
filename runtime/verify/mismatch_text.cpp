// A mismatch as text and as JSON.
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "dsl/error.hpp"
#include "runtime/verify/mismatch.hpp"

namespace tilery::detail {
namespace {

using Json = nlohmann::ordered_json;

std::string three_digits(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.3g", number);
  return digits;
}

std::string wrong_element_text(const WrongElement& element) {
  return message("{} is {}, expected {}", element.index, element.got, element.expected);
}

/// JSON has no infinity or NaN, so those are strings, as in program files.
Json json_number_of(const std::string& text) {
  Json number = Json::parse(text, nullptr, false);
  return number.is_number() ? number : Json(text);
}

Json json_of(const WrongElement& element) {
  return {
      {"index", element.index}, {"got", json_number_of(element.got)}, {"expected", json_number_of(element.expected)}};
}

Json json_of(const Writer& writer) {
  if (writer.op.empty()) return {{"op", nullptr}, {"elements", writer.elements}};
  Json loops = Json::array();
  for (const LoopSpan& loop : writer.loops) {
    loops.push_back({{"name", loop.name},
                     {"first", loop.first},
                     {"last", loop.last},
                     {"only_last_iteration", loop.only_last_iteration}});
  }
  return {{"op", writer.op},
          {"where", writer.where},
          {"label", writer.label},
          {"loops", loops},
          {"elements", writer.elements}};
}

Json json_of(const Mismatch& mismatch) {
  if (!mismatch.type_error.empty()) return {{"name", mismatch.name}, {"type_error", mismatch.type_error}};
  Json first = Json::array(), regions = Json::array(), writers = Json::array();
  for (const WrongElement& element : mismatch.first) first.push_back(json_of(element));
  for (const Writer& writer : mismatch.writers) writers.push_back(json_of(writer));
  for (const std::string& region : mismatch.regions) {
    if (!region.empty()) regions.push_back(region);
  }
  return {{"name", mismatch.name},
          {"criterion", mismatch.criterion},
          {"elements", mismatch.elements},
          {"wrong", mismatch.wrong},
          {"worst_absolute", json_number_of(to_text(mismatch.worst_absolute))},
          {"worst_relative", json_number_of(to_text(mismatch.worst_relative))},
          {"worst", json_of(mismatch.worst.value())},
          {"first", first},
          {"regions", regions},
          {"writers", writers}};
}

}  // namespace

std::string to_text(const Writer& writer) {
  if (writer.op.empty()) return "no store";
  std::string text = "the " + writer.op + (writer.where.empty() ? "" : " at " + writer.where);
  if (!writer.label.empty()) text += " (" + writer.label + ")";
  for (const LoopSpan& loop : writer.loops) {
    text += message("{} {} = {}", &loop == writer.loops.data() ? ", with" : ",", loop.name, loop.first);
    if (loop.last != loop.first) text += message(" to {}", loop.last);
    if (loop.only_last_iteration) text += " (the last iteration)";
  }
  return text;
}

std::string to_text(const Mismatch& mismatch) {
  if (!mismatch.type_error.empty()) return message("{}: {}", mismatch.name, mismatch.type_error);
  std::string text = message("{}: {} of {} elements are wrong ({})", mismatch.name, mismatch.wrong, mismatch.elements,
                             mismatch.criterion);
  text += message("\n  worst absolute error {}, worst relative error {}", three_digits(mismatch.worst_absolute),
                  three_digits(mismatch.worst_relative));
  text += "\n  worst: " + wrong_element_text(mismatch.worst.value());
  for (const WrongElement& element : mismatch.first) {
    text += (&element == mismatch.first.data() ? "\n  first: " : "\n         ") + wrong_element_text(element);
  }
  for (const std::string& region : mismatch.regions) {
    if (!region.empty()) text += "\n  where: " + region;
  }
  for (const Writer& writer : mismatch.writers) text += message("\n  {} written by {}", writer.elements, writer);
  return text;
}

std::string to_json(std::span<const Mismatch> mismatches) {
  Json list = Json::array();
  for (const Mismatch& mismatch : mismatches) list.push_back(json_of(mismatch));
  return list.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilery::detail
