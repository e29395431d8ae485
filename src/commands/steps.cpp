#include "commands/steps.h"

#include <algorithm>
#include <cstdio>

#include "io/files/formats.h"

namespace posterity::cli {

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<std::string> split_lists(const std::vector<std::string>& lists, const Table& table) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    const bool is_name = std::ranges::count(table.names(), list) > 0;
    for (std::size_t start = 0; start <= list.size(); start += names.back().size() + 1) {
      names.push_back(is_name ? list : list.substr(start, list.find(',', start) - start));
    }
  }
  return names;
}

Writer text_writer(std::string text) {
  return [text = std::move(text)](const TextSink& sink) { sink(text); };
}

Output table_output(const std::string& path, const Table& table, std::vector<AddedColumn> added,
                    char decimal) {
  return {path, [=, added = std::move(added)](const TextSink& sink) {
            send_table(table, added, decimal, path, sink);
          }};
}

Output table_output(const std::string& path, Writer csv) {
  return {path, [path, csv = std::move(csv)](const TextSink& sink) { send_csv(csv, path, sink); }};
}

void check_output_size(const Destinations& to, const Table& table) {
  if (to.output) check_table_fits(*to.output, table.rows(), std::ssize(table.names()));
}

void print_result(std::string text) { write_outputs({{"-", text_writer(std::move(text))}}); }

void print_warnings(const Diagnostics& warnings) {
  for (const Diagnostic& warning : warnings) {
    std::fprintf(stderr, "warning: %s\n", printable_lines(warning.text(as_flag)).c_str());
  }
}

}  // namespace posterity::cli
