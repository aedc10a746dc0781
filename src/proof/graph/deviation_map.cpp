#include "proof/graph/deviation_map.hpp"

#include "base/large_matrix.hpp"
#include "base/narrow.hpp"
#include "base/random.hpp"
#include "base/simd.hpp"
#include "proof/graph/ellipsoid.hpp"

namespace kinkbound::proof {
namespace {

/// More than underflow can add to any one sum.
constexpr double kLostInASum = 1e-305;

/// Some entries of one node, with `columns` numbers each in `rows`, `s` and `w`.
struct EntryRun {
  Index count;
  Index columns;
  const double* middles;
  const double* spreads;
  const double* gains;
  double* rows;
  const double* s;
  double* w;
  double* sizes;
};

[[gnu::always_inline]] inline double sum_of_sizes(const double* row) {
  double halves[kLanes / 2];
  for (Index k = 0; k < kLanes / 2; ++k) {
    halves[k] = std::abs(row[k]) + std::abs(row[k + kLanes / 2]);
  }
  return (halves[0] + halves[2]) + (halves[1] + halves[3]);
}

template <Index kColumns, bool kForward>
[[gnu::always_inline]] inline void pass_entries_as(const EntryRun run) {
#pragma GCC ivdep
  for (Index j = 0; j < run.count; ++j) {
    const double m = run.middles[j];
    const double a = run.spreads[j];
    const double b = run.gains[j];
#pragma GCC ivdep
    for (Index k = 0; k < kColumns; ++k) {
      const Index at = j * kColumns + k;
      const double given = run.rows[at];
      run.rows[at] = m * given + (kForward ? a * run.s[at] : b * run.w[at]);
      run.w[at] = (kForward ? b : a) * given;
    }
    if constexpr (kColumns == kLanes) {
      run.sizes[j] = sum_of_sizes(run.rows + j * kLanes);
    }
  }
}

/// Forward if there is an `s`.
KINKBOUND_VECTORISED void pass_entries(const EntryRun& run) {
  if (run.columns == 1) {
    run.s != nullptr ? pass_entries_as<1, true>(run) : pass_entries_as<1, false>(run);
  } else {
    run.s != nullptr ? pass_entries_as<kLanes, true>(run) : pass_entries_as<kLanes, false>(run);
  }
}

void pass_node(const EntryRun& all) {
  parallel_passes(all.count, all.count * all.columns, [&](Index begin, Index end) {
    const Index first = begin * all.columns;
    pass_entries({end - begin, all.columns, all.middles + begin, all.spreads + begin,
                  all.gains + begin, all.rows + first, all.s != nullptr ? all.s + first : nullptr,
                  all.w + first, all.sizes + begin});
  });
}

void record_sizes(View<double> rows, double* sizes) {
  for (Index j = 0; j < rows.rows && rows.cols == kLanes; ++j) {
    sizes[j] = sum_of_sizes(rows.data + j * kLanes);
  }
}

View<const double> unchanging(View<double> rows) {
  return {rows.data, rows.rows, rows.cols, rows.stride};
}

/// Row g holds the factors of group g, over the root of its weight and over `divisor`. Each is at
/// most three roundings off. None if one is out of range.
std::optional<LinearOperator> rows_of_groups(const SidePart& part, Index entries,
                                             std::span<const double> weights, double divisor) {
  SparseRows<double> rows;
  rows.reset(entries);
  for (Index place = 0; place < std::ssize(part.entries); ++place) {
    const double weight = weights.empty() ? 1 : weights[part.group_of(place)];
    const double factor = part.entries[place].factor / std::sqrt(weight) / divisor;
    if (!std::isnormal(factor)) {
      return std::nullopt;
    }
    rows.add(part.entries[place].index, factor);
    if (place + 1 >= part.tied) {
      rows.end_row();
    }
  }
  return LinearOperator::sparse(std::move(rows));
}

/// For each node zeros, but 1 at the entries of node `index` that are in a group of `side`.
std::vector<Vector> covered_by(const GraphProblem& problem, Index index,
                               const LinearOperator& side) {
  std::vector<Vector> marks;
  marks.reserve(problem.size());
  for (const GraphNode& node : problem.nodes) {
    marks.emplace_back(Vector::Zero(node.size()));
  }
  side.add_absolute_transposed(marks[index], Vector::Ones(side.rows()));
  marks[index] = marks[index].cwiseSign();
  return marks;
}

template <typename Entries>
auto part_of(const GraphProblem& problem, Index node, Entries& entries) {
  return entries.segment(problem.first_value[node], problem.nodes[node].size());
}

}  // namespace

std::optional<DeviationMap> DeviationMap::of(const GraphProblem& problem, const Ranges& ranges,
                                             SliceRange slices, const Claim& claim, double room) {
  const SidePart inputs = problem.slices.inputs(slices);
  const SidePart outputs = problem.slices.outputs(slices);
  const std::optional<GroupWeights> weights = group_weights(problem, inputs, outputs, claim);
  if (!weights) {
    return std::nullopt;
  }
  const double allowed =
      below(below(claim.bound / root_of_sum(weights->inputs)) / root_of_sum(weights->outputs));
  const auto first = rows_of_groups(inputs, problem.inputs(), weights->inputs, 1);
  const auto last = rows_of_groups(outputs, problem.outputs(), weights->outputs, allowed);
  if (!(allowed > 0) || !first || !last) {
    return std::nullopt;
  }
  DeviationMap map(problem, *first, *last);
  if (!map.read_units(ranges, claim)) {
    return std::nullopt;
  }
  map.drop_idle_entries();
  map.plan_blocks();
  map.make_room_for_rounding(room);
  return map;
}

DeviationMap::DeviationMap(const GraphProblem& problem, LinearOperator inputs,
                           LinearOperator outputs)
    : problem_(problem),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      middles_(Vector::Zero(problem.first_value.back())),
      spreads_(middles_),
      gains_(middles_),
      sizes_{middles_, middles_} {
  // For C and R, and for the products with m, a and b.
  constexpr Index kFurtherRoundings = 12;
  std::vector<Index> ahead(problem.size());
  std::vector<Index> behind(problem.size());
  ahead.back() = outputs_.longest_row();
  behind.front() = inputs_.longest_row();
  for (Index index = problem.size() - 1; index >= 0; --index) {
    ahead[index] += longest_sum(problem.nodes[index]);
    for (const auto& [source, step] : problem.nodes[index].terms) {
      behind[source] += step.longest_column() + 1;
    }
  }
  for (Index index = 0; index < problem.size(); ++index) {
    forward_shares_.push_back(chain_error(ahead[index] + kFurtherRoundings));
    backward_shares_.push_back(chain_error(behind[index] + kFurtherRoundings));
  }
}

bool DeviationMap::read_units(const Ranges& ranges, const Claim& claim) {
  std::span<const UnitRadius> stated = claim.radii;
  Vector middles;
  std::vector<ListedUnit> listed;
  for (Index index = 1; index + 1 < problem_.size(); ++index) {
    listed.clear();
    if (!read_listed_units(problem_, index, ranges, stated, middles, listed)) {
      return false;
    }
    part_of(problem_, index, middles_) = middles;
    for (const auto& [entry, half_width, radius] : listed) {
      if (!(radius > 0)) {
        return false;
      }
      spreads_[problem_.first_value[index] + entry] = above(half_width * radius);
      gains_[problem_.first_value[index] + entry] = above(1 / radius);
    }
  }
  return stated.empty() && !problem_.nodes.back().has_units() && spreads_.allFinite() &&
         gains_.allFinite();
}

// An entry is idle if no path joins it to a covered input, or none to a covered output. Sums of
// weights times 0 or 1 can neither cancel nor underflow. A tied unit deviates with its neighbours,
// so it is never idle.
void DeviationMap::drop_idle_entries() {
  Vector tied = Vector::Zero(size());
  for (const auto& [first, count] : problem_.ties) {
    const Index index = problem_.node_of(first);
    part_of(problem_, index, tied).segment(first - problem_.first_unit[index], count).setOnes();
  }
  const auto keep_reached = [&](Index index, Vector& sums) {
    for (Index j = 0, at = problem_.first_value[index]; j < sums.size(); ++j, ++at) {
      const bool used = tied[at] != 0 || (sums[j] != 0 && (middles_[at] != 0 || spreads_[at] != 0));
      sums[j] = used ? 1 : 0;
      if (!used) {
        middles_[at] = spreads_[at] = gains_[at] = 0;
      }
    }
  };
  const Index last = problem_.size() - 1;
  std::vector<Vector> reached = covered_by(problem_, 0, inputs_);
  for (Index index = 1; index < last; ++index) {
    for (const auto& [source, step] : problem_.nodes[index].terms) {
      step.add_absolute(reached[index], reached[source]);
    }
    keep_reached(index, reached[index]);
  }
  reached = covered_by(problem_, last, outputs_);
  for (Index index = last; index > 0; --index) {
    if (index < last) {
      keep_reached(index, reached[index]);
    }
    for (const auto& [source, step] : problem_.nodes[index].terms) {
      step.add_absolute_transposed(reached[source], reached[index]);
    }
  }
}

void DeviationMap::plan_blocks() {
  std::vector<Index> slots;
  std::vector<Index> busy_until;
  std::vector<Index> rows;
  for (Index index = 0; index < problem_.size(); ++index) {
    const auto slot =
        std::ranges::find_if(busy_until, [&](Index reader) { return reader < index; }) -
        busy_until.begin();
    busy_until.resize(larger(std::ssize(busy_until), slot + 1));
    rows.resize(busy_until.size());
    busy_until[slot] = problem_.last_reader[index];
    rows[slot] = larger(rows[slot], problem_.nodes[index].size());
    slots.push_back(slot);
  }
  Index total = 0;
  for (Index& count : rows) {
    total += std::exchange(count, total);
  }
  for (const Index slot : slots) {
    first_rows_.push_back(rows[slot]);
  }
  blocks_.resize(total * kLanes);
}

// Each entry adds a little noise of its own, so that those beyond a sum that cancels exactly, as in
// a maximum, still see what its floors will pass on.
DeviationMap::Sizes DeviationMap::typical_sums() {
  constexpr double kNoise = 0.01;
  Random random(0);
  Matrix s(size(), kLanes);
  Matrix w(size(), kLanes);
  const auto draw = [&](Matrix& signs) {
    std::uint64_t bits = 0;
    for (Index k = 0; k < signs.size(); ++k, bits >>= 1) {
      bits = k % 64 == 0 ? random.bits() : bits;
      signs.data()[k] = static_cast<double>(bits % 2) - 0.5;
    }
  };
  const auto add_noise = [&](Index index, double share, const Vector& sums, Vector& factors) {
    const double terms = share / chain_error(0);
    part_of(problem_, index, factors) +=
        kNoise / std::sqrt(terms) *
        part_of(problem_, index, middles_).cwiseAbs().cwiseProduct(part_of(problem_, index, sums));
  };
  Sizes sums{Vector::Zero(size()), Vector::Zero(size())};
  Vector spreads = spreads_;
  Vector gains = gains_;
  draw(s);
  forward(s, w, [&](Index index) {
    sum_ahead(index, sizes_.tangents, sums.tangents);
    add_noise(index, forward_shares_[index], sums.tangents, spreads_);
  });
  draw(w);
  backward(w, [&](Index index) {
    add_behind(index + 1, sizes_.adjoints, sums.adjoints);
    add_noise(index, backward_shares_[index], sums.adjoints, gains_);
  });
  spreads_ = std::move(spreads);
  gains_ = std::move(gains);
  return sums;
}

// Rounding in an entry counts as a change of its s and w, so even a stable entry needs an a and a
// b. Raising either is sound, and raises the norm of M. These floors meet `room` at the least cost.
void DeviationMap::make_room_for_rounding(double room) {
  // A test's weighted sums, over the sizes of one pass.
  constexpr double kUsualWeight = 300;
  const auto [ahead, behind] = typical_sums();
  const Vector products = middles_.cwiseAbs().cwiseProduct(ahead).cwiseProduct(behind);
  double total = 0;
  for (Index index = 1; index + 1 < problem_.size(); ++index) {
    total += (forward_shares_[index] + backward_shares_[index]) *
             part_of(problem_, index, products).sum();
  }
  const double factor = kUsualWeight * std::sqrt(2 * total) / room;
  for (Index index = 1; index + 1 < problem_.size(); ++index) {
    for (Index at = problem_.first_value[index]; at < problem_.first_value[index + 1]; ++at) {
      const double ratio = std::sqrt(ahead[at]) / std::sqrt(behind[at]);
      const double slope = std::abs(middles_[at]);
      if (std::isnormal(ratio)) {
        const double spread = factor * std::sqrt(slope * forward_shares_[index]) * ratio;
        const double gain = factor * std::sqrt(slope * backward_shares_[index]) / ratio;
        spreads_[at] = larger(spreads_[at], spread);
        gains_[at] = larger(gains_[at], gain);
      }
    }
  }
}

View<double> DeviationMap::block(Index node, Index columns) {
  return {blocks_.data() + first_rows_[node] * columns, problem_.nodes[node].size(), columns,
          columns};
}

void DeviationMap::forward(const Matrix& s, Matrix& w, const Visit& visit) {
  const Index columns = s.cols();
  const Index last = problem_.size() - 1;
  inputs_.apply_transposed(block(0, columns), View<const double>(s).row_range(0, inputs_.rows()),
                           false);
  record_sizes(block(0, columns), sizes_.tangents.data());
  for (Index index = 1; index <= last; ++index) {
    const View<double> rows = block(index, columns);
    bool add = false;
    for (const auto& [source, step] : problem_.nodes[index].terms) {
      step.apply(rows, unchanging(block(source, columns)), std::exchange(add, true));
    }
    std::fill_n(rows.data, add ? 0 : rows.rows * columns, 0.0);
    const Index first = problem_.first_value[index];
    if (index == last) {
      outputs_.apply(View<double>(w).row_range(first, first + outputs_.rows()), unchanging(rows),
                     false);
    } else {
      visit(index);
      pass_node({rows.rows, columns, &middles_[first], &spreads_[first], &gains_[first], rows.data,
                 &s(first, 0), &w(first, 0), &sizes_.tangents[first]});
    }
  }
}

void DeviationMap::backward(Matrix& w, const Visit& visit) {
  const Index columns = w.cols();
  const Index last = problem_.size() - 1;
  std::vector<bool> reached(problem_.size());
  for (Index index = last; index >= 0; --index) {
    const View<double> rows = block(index, columns);
    const Index first = problem_.first_value[index];
    std::fill_n(rows.data, reached[index] ? 0 : rows.rows * columns, 0.0);
    if (index == last) {
      outputs_.apply_transposed(
          rows, View<const double>(w).row_range(first, first + outputs_.rows()), true);
      record_sizes(rows, &sizes_.adjoints[first]);
      w.bottomRows(rows.rows).setZero();
    } else if (index == 0) {
      w.topRows(rows.rows).setZero();
      inputs_.apply(View<double>(w).row_range(0, inputs_.rows()), unchanging(rows), true);
    } else {
      visit(index);
      pass_node({rows.rows, columns, &middles_[first], &spreads_[first], &gains_[first], rows.data,
                 nullptr, &w(first, 0), &sizes_.adjoints[first]});
    }
    for (const auto& [source, step] : problem_.nodes[index].terms) {
      step.apply_transposed(block(source, columns), unchanging(rows), reached[source]);
      reached[source] = true;
    }
  }
}

void DeviationMap::sum_ahead(Index index, const Vector& tangents, Vector& sums) const {
  Vector sum = Vector::Zero(problem_.nodes[index].size());
  for (const auto& [source, step] : problem_.nodes[index].terms) {
    step.add_absolute(sum, part_of(problem_, source, tangents));
  }
  part_of(problem_, index, sums) = sum;
}

void DeviationMap::add_behind(Index index, const Vector& adjoints, Vector& sums) const {
  for (const auto& [source, step] : problem_.nodes[index].terms) {
    Vector sum = Vector::Zero(step.cols());
    step.add_absolute_transposed(sum, part_of(problem_, index, adjoints));
    part_of(problem_, source, sums) += sum;
  }
}

double DeviationMap::rounding(const Sizes& sums, double weight) const {
  const double lost = kLostInASum * weight;
  // The products with C and R' may underflow, which counts as an error in the sums that read them.
  Sizes padded = sums;
  padded.tangents.head(problem_.inputs()).array() += kUnderflow * weight;
  padded.adjoints.tail(problem_.outputs()).array() += kUnderflow * weight;
  Vector ahead = Vector::Zero(size());
  Vector behind = Vector::Zero(size());
  for (Index index = 1; index < problem_.size(); ++index) {
    sum_ahead(index, padded.tangents, ahead);
    add_behind(index, padded.adjoints, behind);
  }
  for (Index index = 0; index < problem_.size(); ++index) {
    auto forward_errors = part_of(problem_, index, ahead);
    auto backward_errors = part_of(problem_, index, behind);
    forward_errors = forward_errors.array() * forward_shares_[index] + lost;
    backward_errors = backward_errors.array() * backward_shares_[index] + lost;
  }
  const auto length = [](const Vector& errors) { return norm_above(errors.data(), errors.size()); };
  const auto as_change = [&](const Vector& errors, const Vector& factors) -> Vector {
    return (middles_.array() == 0 && factors.array() == 0)
        .select(0, (middles_.array().abs() * errors.array() + lost) / factors.array());
  };
  const auto at_side = [&](const LinearOperator& side, const Vector& errors) {
    Vector grouped = Vector::Zero(side.rows());
    side.add_absolute(grouped, errors);
    return length(grouped);
  };
  const double total = length(as_change(ahead, spreads_)) + length(gains_.cwiseProduct(ahead)) +
                       length(as_change(behind, gains_)) + length(spreads_.cwiseProduct(behind)) +
                       at_side(outputs_, ahead.tail(problem_.outputs())) +
                       at_side(inputs_, behind.head(problem_.inputs()));
  return sums.tangents.allFinite() && sums.adjoints.allFinite() ? total : kUnproved;
}

}  // namespace kinkbound::proof
