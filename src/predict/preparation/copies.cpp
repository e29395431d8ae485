#include "predict/preparation/copies.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "base/context.h"
#include "base/radix_sort.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Equal rows are copies if chance is expected to give fewer such rows than this.
constexpr double least_natural_repeats = 0.05;

/// Calls visit(run) for each run of equal keys, in which the items keep their order.
void for_equal_keys(std::vector<Keyed> items, const auto& visit) {
  sort_by_key(items);
  for (std::size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    while (end < items.size() && items[end].key == items[begin].key) ++end;
    visit(std::span<const Keyed>(items).subspan(begin, end - begin));
  }
}

std::vector<Keyed> keyed_by(std::span<const Index> rows, const auto& key) {
  std::vector<Keyed> items;
  items.reserve(rows.size());
  for (const Index i : rows) items.push_back({key(i), i});
  return items;
}

// The frequencies that say what chance would do are taken among the other distinct rows, so that
// copies do not vouch for themselves.
std::vector<Index> find_equal_rows(const DataSet& known) {
  const Index rows = known.inputs.rows();
  const std::vector<Index> all = all_positions(rows);
  std::vector<std::uint64_t> cells(rows);
  for (const Index i : all) cells[i] = hash_of_cells(known.inputs.row(i));
  const auto whole_row = [&](Index i) {
    return scramble(cells[i] ^ order_key(known.targets[i])) +
           (known.groups.empty() ? 0 : known.groups[i]);
  };
  std::vector<Index> originals(rows);
  std::vector<Index> distinct;
  for_equal_keys(keyed_by(all, whole_row), [&](std::span<const Keyed> run) {
    distinct.push_back(run[0].item);
    for (const Keyed& row : run) originals[row.item] = run[0].item;
  });
  if (std::ssize(distinct) == rows) return originals;

  std::vector<double> expected(rows, static_cast<double>(rows));
  const auto others = static_cast<double>(std::max<Index>(std::ssize(distinct) - 1, 1));
  const auto weigh_by_frequency = [&](const auto& value) {
    const auto key = [&](Index i) { return hash_of_cells(std::array{value(i)}); };
    for_equal_keys(keyed_by(distinct, key), [&](std::span<const Keyed> run) {
      for (const Keyed& row : run)
        expected[row.item] *= static_cast<double>(run.size() - 1) / others;
    });
  };
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    weigh_by_frequency([&](Index i) { return known.inputs(i, j); });
  }
  // Inputs that come with several targets are shown to recur, however rare they look. Where a
  // quarter of the rows have such inputs the design has replicates, and the others recur too.
  const auto by_inputs = keyed_by(all, [&](Index i) { return cells[i]; });
  const auto is_mixed = [&](std::span<const Keyed> run) {
    return std::ranges::any_of(run, [&](const Keyed& row) {
      return known.targets[row.item] != known.targets[run[0].item];
    });
  };
  Index replicates = 0;
  for_equal_keys(by_inputs, [&](std::span<const Keyed> run) {
    replicates += is_mixed(run) ? std::ssize(run) : 0;
  });
  for_equal_keys(by_inputs, [&](std::span<const Keyed> run) {
    if (4 * replicates < rows && !is_mixed(run)) return;
    for (const Keyed& row : run) expected[row.item] = static_cast<double>(run.size());
  });
  weigh_by_frequency([&](Index i) { return known.targets[i]; });

  // If every row comes 2, 4 or 6 times, the table was doubled, whatever chance does besides.
  std::vector<Index> counts(rows);
  for (const Index i : all) ++counts[originals[i]];
  constexpr Index least_rows_for_a_factor = 30;
  Index factor = std::ssize(distinct) < least_rows_for_a_factor ? 1 : 0;
  for (const Index i : distinct) factor = std::gcd(factor, counts[i]);
  if (std::ranges::all_of(distinct, [&](Index i) { return counts[i] == factor; })) factor = 1;
  std::vector<Index> seen(rows);
  std::vector<Index> latest(rows);
  for (const Index i : all) {
    const Index first = originals[i];
    if (expected[first] < least_natural_repeats) continue;
    if (seen[first]++ % factor == 0) latest[first] = i;
    originals[i] = latest[first];
  }
  return originals;
}

/// Tells whether two rows are alike beyond chance in all their cells, or in all but one of several.
class Likeness {
 public:
  explicit Likeness(const DataSet& known) : known_(&known), sorted_(known.inputs.cols()) {
    constexpr Index enough_rows = 2000;
    const Index stride = known.inputs.rows() / enough_rows + 1;
    for (Index j = 0; j < known.inputs.cols(); ++j) {
      const std::vector<Keyed> cells = sorted_column(known.inputs, j);
      for (Index k = 0; k < std::ssize(cells); k += stride)
        sorted_[j].push_back(from_order_key(cells[k].key));
    }
  }

  [[nodiscard]] bool holds(Index first, Index second) const {
    constexpr double most_share_between = 0.03;
    constexpr double most_chance = 1e-3;
    Index may_differ = known_->inputs.cols() >= 3 ? 1 : 0;
    double chance = 1;
    for (Index j = 0; j < known_->inputs.cols(); ++j) {
      const double a = known_->inputs(first, j);
      const double b = known_->inputs(second, j);
      if (std::isnan(a) && std::isnan(b)) continue;
      const auto between = std::ranges::upper_bound(sorted_[j], std::max(a, b)) -
                           std::ranges::lower_bound(sorted_[j], std::min(a, b));
      const double share =
          static_cast<double>(std::max<Index>(between, 2)) / static_cast<double>(sorted_[j].size());
      if (a == b ||
          (!std::isunordered(a, b) && !known_->has_category(j) && share <= most_share_between)) {
        chance *= share;
      } else if (may_differ-- == 0) {
        return false;
      }
    }
    return chance < most_chance;
  }

 private:
  const DataSet* known_;
  std::vector<std::vector<double>> sorted_;
};

/// A copy may have been rounded or jittered, or stamped with another time. Only a numeric target
/// that few rows share picks out such pairs, and only if they are many can chance be ruled out.
void join_near_copies(const DataSet& known, std::vector<Index>& originals) {
  constexpr Index most_sharing = 8;
  std::vector<Index> distinct = all_positions(std::ssize(originals));
  std::erase_if(distinct, [&](Index i) { return originals[i] != i; });
  std::vector<std::vector<Keyed>> runs;
  Index candidates = 0;
  for_equal_keys(keyed_by(distinct, [&](Index i) { return order_key(known.targets[i]); }),
                 [&](std::span<const Keyed> run) {
                   if (run.size() < 2 || std::ssize(run) > most_sharing) return;
                   runs.emplace_back(run.begin(), run.end());
                   candidates += std::ssize(run) - 1;
                 });
  const Index least_copies = std::max<Index>(std::ssize(distinct) / 20, 5);
  if (candidates < least_copies) return;
  const Likeness likeness(known);
  std::vector<Index> joined = all_positions(std::ssize(originals));
  Index copies = 0;
  for (const std::vector<Keyed>& run : runs) {
    for (auto row = run.begin(); row != run.end(); ++row) {
      const auto earlier = std::find_if(
          run.begin(), row, [&](Keyed other) { return likeness.holds(other.item, row->item); });
      if (earlier != row) joined[row->item] = joined[earlier->item], ++copies;
    }
  }
  if (copies < least_copies) return;
  for (Index& original : originals) original = joined[original];
}

/// A time, a category, or a number that counts a few batches.
bool may_be_stamp(const DataSet& known, Index column) {
  constexpr std::size_t most_batches = 10;
  if (known.has_time(column) || known.has_category(column)) return true;
  std::set<double> values;
  for (Index i = 0; i < known.inputs.rows() && values.size() <= most_batches; ++i) {
    if (!std::isnan(known.inputs(i, column))) values.insert(known.inputs(i, column));
  }
  return values.size() <= most_batches;
}

/// The column in which alone the most distinct rows differ from others, if those rows are many and
/// agree on their targets as separate observations would not.
std::optional<Index> find_stamp(const DataSet& known, std::span<const Index> distinct) {
  constexpr double least_expected_disputes = 5;
  constexpr double most_share_disputed = 0.1;  // Of the pairs that chance would have disagree.
  const auto cell = [&](Index i, Index j) {
    return scramble(hash_of_cells(std::array{known.inputs(i, j)}) + j);
  };
  std::vector<std::uint64_t> sums(known.inputs.rows());
  for (const Index i : distinct) {
    for (Index j = 0; j < known.inputs.cols(); ++j) sums[i] += cell(i, j);
  }
  std::vector<double> shares(known.inputs.rows());
  for_equal_keys(keyed_by(distinct, [&](Index i) { return order_key(known.targets[i]); }),
                 [&](std::span<const Keyed> run) {
                   for (const Keyed& row : run)
                     shares[row.item] =
                         static_cast<double>(run.size()) / static_cast<double>(distinct.size());
                 });
  std::optional<Index> stamp;
  Index most_pairs = 0;
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    Context::poll();
    // Separate items that differ in one measurement alone often share a class, so a column that
    // may be a measurement must pair most of the table.
    const Index least_pairs = std::ssize(distinct) / (may_be_stamp(known, j) ? 20 : 3);
    Index pairs = 0;
    double disputes = 0;
    double expected = 0;
    for_equal_keys(keyed_by(distinct, [&](Index i) { return sums[i] - cell(i, j); }),
                   [&](std::span<const Keyed> run) {
                     for (const Keyed& row : run.subspan(1)) {
                       ++pairs;
                       disputes += known.targets[row.item] != known.targets[run[0].item] ? 1 : 0;
                       expected += 1 - shares[run[0].item];
                     }
                   });
    if (pairs > std::max(most_pairs, least_pairs) && expected >= least_expected_disputes &&
        disputes <= most_share_disputed * expected)
      most_pairs = pairs, stamp = j;
  }
  return stamp;
}

/// A table that was exported twice may have each row with two dates or batches. Without that column
/// they are equal rows, and it is their other inputs that are too rare for chance.
void join_stamped_copies(const DataSet& known, std::vector<Index>& originals) {
  std::vector<Index> distinct = all_positions(std::ssize(originals));
  std::erase_if(distinct, [&](Index i) { return originals[i] != i; });
  const std::optional<Index> stamp = find_stamp(known, distinct);
  if (!stamp) return;
  std::vector<Index> columns = all_positions(known.inputs.cols());
  columns.erase(columns.begin() + *stamp);
  const std::vector<Index> found =
      find_equal_rows(take_columns(take_rows(known, distinct), columns));
  std::vector<Index> joined(originals.size());
  for (Index k = 0; k < std::ssize(distinct); ++k) joined[distinct[k]] = distinct[found[k]];
  for (Index& original : originals) original = joined[original];
}

}  // namespace

std::vector<Index> find_originals(const DataSet& known) {
  std::vector<Index> originals = find_equal_rows(known);
  if (known.inputs.cols() > 1 && known.groups.empty()) join_stamped_copies(known, originals);
  if (known.num_classes == 0 && known.groups.empty()) join_near_copies(known, originals);
  return originals;
}

Copies::Copies(DataSet& known) {
  const std::vector<Index> originals = find_originals(known);
  // Rounding alone makes one or two rows equal now and then, and so few leak next to nothing.
  constexpr Index least_copies = 3;
  Index copies = 0;
  for (Index i = 0; i < std::ssize(originals); ++i) copies += originals[i] != i ? 1 : 0;
  if (copies < least_copies) return;
  removed_ = copies;
  std::vector<Index> kept;
  std::vector<Index> counts(originals.size());
  for (Index i = 0; i < std::ssize(originals); ++i) {
    const Index original = originals[i];
    if (++counts[original] == 1) kept.push_back(i);
    if (known.weights.empty()) continue;
    known.weights[original] +=
        (known.weights[i] - known.weights[original]) / static_cast<double>(counts[original]);
  }

  // A table that has every row twice shows no sign that a third will come.
  Index fewest = counts[kept[0]];
  for (const Index i : kept) fewest = std::min(fewest, counts[i]);
  constexpr double prior_count = 0.1;
  double repeated = prior_count;
  double differing = prior_count;
  const auto inputs_of = [&](Index i) { return hash_of_cells(known.inputs.row(i)); };
  for_equal_keys(keyed_by(kept, inputs_of), [&](std::span<const Keyed> run) {
    const Index i = run[0].item;
    if (run.size() == 1) {
      originals_.push_back({run[0].key, known.targets[i], counts[i]});
      repeated += counts[i] > fewest ? 1 : 0;
    } else if (std::ranges::any_of(
                   run, [&](Keyed row) { return known.targets[row.item] != known.targets[i]; })) {
      ++differing;
    }
  });
  concentration_ = differing / repeated;
  if (!known.groups.empty()) originals_.clear();  // A new subject's row is a copy of none.
  known = take_rows(known, kept);
}

std::optional<Copies::Match> Copies::match(std::span<const double> inputs) const {
  if (originals_.empty()) return std::nullopt;
  const std::uint64_t hash = hash_of_cells(inputs);
  const auto found = std::ranges::lower_bound(originals_, hash, {}, &Original::hash);
  if (found == originals_.end() || found->hash != hash) return std::nullopt;
  const auto count = static_cast<double>(found->count);
  return Match{found->target, count / (count + concentration_)};
}

void Copies::Original::store(Archive& archive) { archive(hash, target, count); }

void Copies::store(Archive& archive, int num_classes) {
  archive(originals_, concentration_, removed_);
  archive.require(concentration_ > 0 && std::ranges::is_sorted(originals_, {}, &Original::hash),
                  "copies");
  for (const Original& row : originals_) {
    archive.require(
        row.count > 0 && (num_classes == 0 || (row.target >= 0 && row.target < num_classes)),
        "copies");
  }
}

}  // namespace posterity
