// `posterity wrap`: post-hoc uncertainty for an exported network, or for a table of predictions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/destinations.h"
#include "posterity/table.h"

namespace posterity::wrap {

/// What the columns of a table are for. A saved fit keeps them.
struct Columns {
  std::vector<std::string> inputs;  ///< In the order that the network takes them.
  std::vector<std::string> targets;
  std::vector<std::string> predictions;  ///< Of a model that is known only by them.
  std::vector<std::string> classes;      ///< How the target spells each output's class.
  /// The units, ranges and decimal marks of the first table, by which later ones are read.
  std::map<std::string, NumberColumn> formats = {};
  /// If the first table has no header, its columns, which are named by position.
  std::vector<std::string> nameless = {};
};

struct Request {
  std::optional<std::string> network, train, validation, predict, load;
  Columns columns;  ///< Each entry may be a list with commas.
  std::vector<std::string> ignore;
  ReadOptions reading;
  std::optional<std::string> method, task, link;
  std::map<std::string, std::string> settings;  ///< The method's own flags.
  std::vector<double> y_mean = {0};
  std::vector<double> y_std = {1};
  std::int64_t batch_size = 100;
  std::uint64_t seed = 0;
  std::string device = "cpu";
  cli::Destinations to;
};

void run(const Request& request);

}  // namespace posterity::wrap
