#include "dsl/error.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/profile/formats.hpp"

namespace tilery::detail {
namespace {

std::string microseconds(std::int64_t ns) { return fixed(1e-3 * static_cast<double>(ns), 3); }

/// The fields that all events with this title share.
std::string fields_of(const Title& title) {
  JsonMembers details;
  if (!title.kernel.empty()) details.add("kernel", json_quote(title.kernel));
  if (!title.source.empty()) details.add("source", json_quote(title.source));
  const std::string name = title.kind == SpanKind::compile ? "compile " + title.name : title.name;
  return message(R"("name":{},"cat":"{}","args":{})", json_quote(name), name_of(title.kind), details.on_one_line());
}

std::string lane_metadata(std::size_t thread, std::string_view field, const std::string& arguments) {
  return message(
      ",\n"
      R"({"ph":"M","pid":1,"tid":{},"name":"{}","args":{{}}})",
      thread, field, arguments);
}

}  // namespace

std::string as_chrome_trace(const Report& report) {
  std::vector<std::string> fields;
  for (const Title& title : report.titles) fields.push_back(fields_of(title));

  std::string text =
      message(R"({"displayTimeUnit":"ns","otherData":{"format_version":1,"dropped_spans":{}},"traceEvents":[)"
              "\n"
              R"({"ph":"M","pid":1,"tid":1,"name":"process_name","args":{"name":"tilery"}})",
              report.dropped_spans);
  std::size_t thread = 0;
  for (const Lane& lane : report.lanes) {
    ++thread;
    text += lane_metadata(thread, "thread_name", "\"name\":" + json_quote(lane.name));
    text += lane_metadata(thread, "thread_sort_index", message("\"sort_index\":{}", thread));
    for (const Bar& bar : lane.bars) {
      text += message(
          ",\n"
          R"({"ph":"X","pid":1,"tid":{},"ts":{},"dur":{},{}})",
          thread, microseconds(bar.start_ns), microseconds(bar.stop_ns - bar.start_ns), fields[bar.title]);
    }
  }
  return text + "\n]}\n";
}

}  // namespace tilery::detail
