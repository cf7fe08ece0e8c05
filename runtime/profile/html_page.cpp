#include "dsl/error.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/profile/formats.hpp"

namespace tilery::detail {
namespace {

// The build wraps page.html in a string literal.
constexpr std::string_view page =
#include "profile_page.inc"
    ;

template <class Items, class Format>
std::string json_list(const Items& items, const Format& format) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ",").append(format(item));
  return "[" + text + "]";
}

std::string json_texts(const std::vector<std::string>& texts) { return json_list(texts, json_quote); }

std::string json_title(const Title& title) {
  return message(R"({"kind":"{}","name":{},"kernel":{},"source":{}})", name_of(title.kind), json_quote(title.name),
                 json_quote(title.kernel), json_quote(title.source));
}

std::string json_lane(const Lane& lane) {
  const auto json_bar = [](const Bar& bar) {
    return message("[{},{},{}]", bar.start_ns, bar.stop_ns - bar.start_ns, bar.title);
  };
  return message(R"({"name":{},"bars":{}})", json_quote(lane.name), json_list(lane.bars, json_bar));
}

std::string json_row(const Row& row) {
  return message(R"({"kernel":{},"step":{},"cores":{},"operations":{},"bytes":{},"seconds":{}})",
                 json_quote(row.kernel), json_quote(row.step), row.cores, fixed(row.work.operations, 0),
                 fixed(row.work.bytes, 0), fixed(row.work.seconds, 9));
}

std::string json_roofline(const Roofline& roofline) {
  const auto json_level = [](const MemoryLevel& level) {
    return message(R"({"name":"{}","rate":{}})", level.name, fixed(level.bytes_per_second, 0));
  };
  const auto json_peak = [](const auto& peak) {
    return message(R"({"name":{},"rate":{}})", json_quote(peak.first), fixed(peak.second, 0));
  };
  return message(R"({"cores":{},"peaks":{},"levels":{}})", roofline.cores, json_list(roofline.peaks, json_peak),
                 json_list(roofline.levels, json_level));
}

/// No name can end the element, or start a comment in it, without a "<". In JSON that stands only in strings.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  for (const char letter : json) safe += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return safe;
}

}  // namespace

std::string as_html_page(const Report& report) {
  const std::string data = message(
      R"({"notes":{},"table":{},"rows":{},"rooflines":{},"titles":{},"lanes":{}})", json_texts(table_notes(report)),
      json_list(table_cells(report), json_texts), json_list(report.rows, json_row),
      json_list(report.rooflines, [](const auto& entry) { return json_roofline(entry.second); }),
      json_list(report.titles, json_title), json_list(report.lanes, json_lane));
  constexpr std::string_view marker = "PROFILE_DATA";
  return std::string(page).replace(page.find(marker), marker.size(), safe_in_script(data));
}

}  // namespace tilery::detail
