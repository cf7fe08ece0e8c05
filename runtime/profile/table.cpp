#include <algorithm>
#include <array>
#include <charconv>

#include "dsl/error.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/profile/formats.hpp"

namespace tilery::detail {
namespace {

double giga_rate(double amount, const Row& row) { return row.work.seconds > 0 ? 1e-9 * amount / row.work.seconds : 0; }

/// A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first.
std::string csv_text(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula = first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != text.npos;
  std::string cell = formula ? "\"'" : "\"";
  for (const char letter : valid_utf8(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

/// Control characters would break the lines, or command the terminal.
std::string printable(std::string_view text) {
  std::string shown = valid_utf8(text);
  std::ranges::replace_if(
      shown, [](unsigned char code) { return code < 0x20 || code == 0x7f; }, '?');
  return shown;
}

bool starts_character(unsigned char code) { return (code & 0xc0) != 0x80; }

std::size_t width_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

/// A fused step's name can be very long, and would push the figures out of their columns.
std::string shortened(std::string name) {
  constexpr std::size_t widest = 48;
  if (width_of(name) <= widest) return name;
  std::size_t end = 0;
  for (std::size_t width = 0; width < widest - 3 || !starts_character(name[end]); ++end) {
    width += starts_character(name[end]) ? 1 : 0;
  }
  return name.substr(0, end) + "...";
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return message("{} {}", count, count == 1 ? one : many);
}

std::string describe(const Roofline& roofline) {
  std::string line = message("roofline of {}: GFLOP/s of", counted(roofline.cores, "core", "cores"));
  for (const auto& [name, peak] : roofline.peaks) line += message(" {}: {},", name, fixed(1e-9 * peak, 0));
  line.back() = ';';
  line += " GB/s from";
  for (const MemoryLevel& level : roofline.levels) {
    line += message(" {}: {},", level.name, fixed(1e-9 * level.bytes_per_second, 0));
  }
  line.pop_back();
  return line;
}

std::vector<std::string> cells_of(const Row& row) {
  const double core_seconds = row.cores * row.work.seconds;
  const std::string_view file = std::string_view(row.source).substr(row.source.rfind('/') + 1);
  return {printable(row.step.empty() ? row.kernel : "  " + row.step),
          to_text(row.work.calls),
          fixed(1e3 * row.work.seconds, 3),
          fixed(1e6 * row.work.call_seconds, 2),
          fixed(giga_rate(row.work.operations, row), 1),
          fixed(giga_rate(row.work.bytes, row), 1),
          fixed(100 * row.roofline.share, 0) + "%",
          std::string(row.roofline.bound),
          fixed(static_cast<double>(row.local_bytes) / 1024, 1),
          fixed(core_seconds > 0 ? 100 * row.idle_seconds / core_seconds : 0, 0) + "%",
          printable(row.step.empty() ? counted(row.cores, "core", "cores") : message("{}, {}", row.phase, file))};
}

}  // namespace

std::string fixed(double number, int decimals) {
  std::array<char, 400> digits;  // The largest double has 309.
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

std::vector<std::vector<std::string>> table_cells(const Report& report) {
  std::vector<std::vector<std::string>> lines = {{"kernel or step", "calls", "ms", "µs/call", "GFLOP/s", "GB/s",
                                                  "roofline", "bound", "local KiB", "idle", "where"}};
  for (const Row& row : report.rows) lines.push_back(cells_of(row));
  return lines;
}

std::vector<std::string> table_notes(const Report& report) {
  if (report.launches == 0) return {"no kernel was launched in an active step"};
  std::vector<std::string> notes = {message("{}, {}, {} ms", counted(report.launches, "launch", "launches"),
                                            counted(report.barriers, "barrier", "barriers"),
                                            fixed(1e3 * report.launch_seconds, 3))};
  for (const auto& entry : report.rooflines) notes.push_back(describe(entry.second));
  if (report.dropped_spans > 0) {
    notes.push_back(message("the timeline is full (max_spans) and lacks the last {} spans; the table counts them",
                            report.dropped_spans));
  }
  return notes;
}

std::string as_table(const Report& report) {
  std::string text;
  for (const std::string& note : table_notes(report)) text += note + '\n';
  if (report.rows.empty()) return text;

  std::vector<std::vector<std::string>> lines = table_cells(report);
  for (std::vector<std::string>& cells : lines) cells[0] = shortened(cells[0]);
  std::vector<std::size_t> widths(lines[0].size() - 1);
  for (const std::vector<std::string>& cells : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(cells[column]));
    }
  }
  for (const std::vector<std::string>& cells : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string gap(widths[column] - width_of(cells[column]), ' ');
      text += (column == 0 ? cells[column] + gap : gap + cells[column]) + "  ";
    }
    text += cells.back() + '\n';
  }
  return text;
}

std::string as_csv(const Report& report) {
  std::string text =
      "kernel,step,region,source,cores,calls,time_ms,gflop_per_s,gb_per_s,roofline_share,bound,local_memory_bytes,"
      "idle_ms,call_us\n";
  for (const Row& row : report.rows) {
    text += message("{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", csv_text(row.kernel), csv_text(row.step),
                    csv_text(row.phase), csv_text(row.source), row.cores, row.work.calls,
                    fixed(1e3 * row.work.seconds, 6), fixed(giga_rate(row.work.operations, row), 3),
                    fixed(giga_rate(row.work.bytes, row), 3), fixed(row.roofline.share, 4), row.roofline.bound,
                    row.local_bytes, fixed(1e3 * row.idle_seconds, 6), fixed(1e6 * row.work.call_seconds, 3));
  }
  return text;
}

}  // namespace tilery::detail
