// A report as text, in each format. Whatever bytes a name holds, it stays text in all of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/profile/report.hpp"

namespace tilery::detail {

[[nodiscard]] std::string as_chrome_trace(const Report& report);
[[nodiscard]] std::string as_csv(const Report& report);
[[nodiscard]] std::string as_table(const Report& report);
[[nodiscard]] std::string as_html_page(const Report& report);

/// The table that people read, in the terminal and on the page. The first line is the headings. In each line the
/// first and the last cell are text, and the others figures.
[[nodiscard]] std::vector<std::vector<std::string>> table_cells(const Report& report);

/// The lines above that table: the totals, the rooflines, and what the timeline lacks.
[[nodiscard]] std::vector<std::string> table_notes(const Report& report);

/// A number with that many decimals, in any locale.
[[nodiscard]] std::string fixed(double number, int decimals);

}  // namespace tilery::detail
