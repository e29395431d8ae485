#include "commands/steps.h"

#include <algorithm>
#include <cstdio>

#include "io/files/formats.h"
#include "table/names.h"

namespace posterity::cli {

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<std::string> split_lists(const std::vector<std::string>& lists, const Table& table) {
  std::vector<std::string_view> hard_names;
  std::ranges::copy_if(table.names(), std::back_inserter(hard_names),
                       [](std::string_view name) { return name.find(',') != name.npos; });
  // The longest name that the list starts with, or else its first part.
  const auto first_of = [&](std::string_view list) {
    std::string_view first = list.substr(0, list.find(','));
    for (const std::string_view name : hard_names) {
      if (name.size() > first.size() && list.starts_with(name) &&
          (list == name || list[name.size()] == ','))
        first = name;
    }
    return first;
  };
  const auto is_column = [&](std::string_view name) {
    return look_for_column(TableBody::of(table), name).has_value();
  };
  std::vector<std::string> names;
  for (const std::string_view list : lists) {
    std::vector<std::string> parts;
    for (std::size_t start = 0; start <= list.size(); start += parts.back().size() + 1)
      parts.emplace_back(first_of(list.substr(start)));
    // A name may be given in another spelling.
    if (parts.size() > 1 && is_column(list) && !std::ranges::all_of(parts, is_column))
      parts = {std::string(list)};
    std::ranges::move(parts, std::back_inserter(names));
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
