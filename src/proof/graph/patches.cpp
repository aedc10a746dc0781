#include "proof/graph/patches.hpp"

#include <array>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "proof/graph/maxima.hpp"

namespace kinkbound::proof {
namespace {

/// Unit i of a batch has column 2 i for its lower end, and 2 i + 1 for its upper end.
constexpr Index kPatchColumns = 16;
constexpr size_t kUnitsPerBatch = kPatchColumns / 2;
/// What a row costs beside its products, for each column.
constexpr double kWorkPerPatchRow = 40;

using PatchRow = std::array<double, kPatchColumns>;

/// The constant part of each column's bound, and the sizes that its rounding is a share of.
struct PatchSums {
  PatchRow constants{};
  PatchRow sizes{};
};

/// The coefficients of one node's values.
struct Patch {
  std::vector<std::int32_t> entries;
  std::vector<PatchRow> rows;
  /// For each entry of the node: its row, kUnreached, or kAlwaysZero if its value is.
  std::vector<std::int32_t> row_of;

  static constexpr std::int32_t kUnreached = -1;
  static constexpr std::int32_t kAlwaysZero = -2;

  [[gnu::always_inline]] void add(Index entry, double weight, const PatchRow& given) {
    std::int32_t& place = row_of[entry];
    if (place == kAlwaysZero) {
      return;
    }
    if (place == kUnreached) {
      place = static_cast<std::int32_t>(entries.size());
      entries.push_back(static_cast<std::int32_t>(entry));
      rows.emplace_back();
    }
    PatchRow& row = rows[place];
#pragma GCC ivdep
    for (Index c = 0; c < kPatchColumns; ++c) {
      row[c] += weight * given[c];
    }
  }

  void clear() {
    for (const std::int32_t entry : entries) {
      row_of[entry] = kUnreached;
    }
    entries.clear();
    rows.clear();
  }
};

/// Turns coefficients of values into those of pre-activations, unless `units` is null, and takes
/// in the biases.
KINKBOUND_VECTORISED PatchSums pass_patch(Patch& patch, const UnitBounds* units, const double* bias,
                                          const double* absolute_sums, PatchSums sums) {
  for (size_t i = 0; i < patch.entries.size(); ++i) {
    const Index j = patch.entries[i];
    const Line lower = units != nullptr ? units[j].lower : Line{1, 0};
    const Line upper = units != nullptr ? units[j].upper : Line{1, 0};
    const double own_bias = bias[j];
    const double size = absolute_sums[j];
    PatchRow& row = patch.rows[i];
#pragma GCC ivdep
    for (Index c = 0; c < kPatchColumns; ++c) {
      const double given = row[c];
      const double offset = given * (given > 0 ? upper.offset : lower.offset);
      const double passed = given * (given > 0 ? upper.slope : lower.slope);
      sums.constants[c] += offset + passed * own_bias;
      sums.sizes[c] += std::abs(offset) + std::abs(passed) * size;
      row[c] = passed;
    }
  }
  return sums;
}

KINKBOUND_VECTORISED PatchSums add_interval_maxima(const Patch& patch, const Interval* values,
                                                   PatchSums sums) {
  for (size_t i = 0; i < patch.entries.size(); ++i) {
    const auto [low, high] = values[patch.entries[i]];
    for (Index c = 0; c < kPatchColumns; ++c) {
      const double term = patch.rows[i][c] * (patch.rows[i][c] > 0 ? high : low);
      sums.constants[c] += term;
      sums.sizes[c] += std::abs(term);
    }
  }
  return sums;
}

KINKBOUND_VECTORISED void add_patch_rows(Patch& to, Index first, const PatchRow* rows,
                                         Index count) {
  for (Index k = 0; k < count; ++k) {
    to.add(first + k, 1, rows[k]);
  }
}

KINKBOUND_VECTORISED void add_patch_by_rows(Patch& to, const Patch& from,
                                            const LinearOperator& step) {
  for (size_t i = 0; i < from.entries.size(); ++i) {
    const Index j = from.entries[i];
    if (step.kind() == LinearOperator::Kind::identity) {
      to.add(j, 1, from.rows[i]);
    } else if (step.kind() == LinearOperator::Kind::sparse) {
      for (const auto& [column, weight] : step.sparse_rows().row(j)) {
        to.add(column, weight, from.rows[i]);
      }
    } else {
      for (Index column = 0; column < step.cols(); ++column) {
        to.add(column, step.weight()(j, column), from.rows[i]);
      }
    }
  }
}

/// The height and width of the images that a convolution gives.
std::array<std::uint32_t, 2> image_sides(const LinearOperator& step) {
  const auto& [down, across] = step.shape().axes;
  const bool plain = step.kind() == LinearOperator::Kind::convolution;
  return {static_cast<std::uint32_t>(plain ? down.output : down.input),
          static_cast<std::uint32_t>(plain ? across.output : across.input)};
}

/// How far along Hilbert's curve one of a convolution's outputs lies.
std::uint64_t place_in_image(const LinearOperator& step, Index entry) {
  constexpr std::uint64_t kSide = std::uint64_t{1} << 24;
  const auto [height, width] = image_sides(step);
  std::uint64_t y = entry / width % height * kSide / larger(height, width);
  std::uint64_t x = entry % width * kSide / larger(height, width);
  std::uint64_t place = 0;
  for (std::uint64_t half = kSide / 2; half > 0; half /= 2) {
    const bool right = (x & half) != 0;
    const bool low = (y & half) != 0;
    place = 4 * place + ((right ? 3U : 0U) ^ (low ? 1U : 0U));
    if (!low) {
      const std::uint64_t flip = right ? kSide - 1 : 0;
      x = std::exchange(y, x ^ flip) ^ flip;
    }
  }
  return place;
}

/// The same for any entry, by the convolution that it comes from.
std::uint64_t place_on_a_curve(const GraphProblem& problem, Index index, Index entry) {
  while (!problem.nodes[index].terms.empty()) {
    const std::vector<GraphTerm>& terms = problem.nodes[index].terms;
    const auto term = std::ranges::find(
        terms, true, [](const GraphTerm& other) { return other.step.is_convolution(); });
    if (term != terms.end()) {
      return place_in_image(term->step, entry);
    }
    const Index reader = std::exchange(index, 0);
    const Index row = entry;
    for (const GraphTerm& other : problem.nodes[reader].terms) {
      if (index == 0 && other.step.kind() != LinearOperator::Kind::dense) {
        other.step.for_each_in_row(row, [&](Index column, double /*weight*/) {
          index = other.source;
          entry = column;
        });
      }
    }
  }
  return entry;
}

/// What all batches of one node share.
struct PatchTask {
  const GraphProblem& problem;
  double safety_factor;
  const std::vector<int>& levels;
  Index top;
  std::span<const Interval> values;
  Ranges& ranges;
  double underflow;
};

/// One thread's way back.
class PatchWalk {
 public:
  explicit PatchWalk(const PatchTask& task) : task_(task), patches_(task.top + 1) {}

  /// Narrows the ranges of these entries, and returns `depth`. If that would take more than
  /// `most_work`, it returns instead the depth that would not.
  int narrow(std::span<const Index> batch, int depth, double most_work) {
    const GraphProblem& problem = task_.problem;
    for (size_t i = 0; i < batch.size(); ++i) {
      PatchRow seed{};
      seed[2 * i] = -1;
      seed[2 * i + 1] = 1;
      patch(task_.top).add(batch[i], 1, seed);
    }
    sums_ = {};
    work_ = 0;
    int passed = 0;
    for (Index index = task_.top; index > 0; --index) {
      const GraphNode& node = problem.nodes[index];
      if (!patches_[index].entries.empty() && work_ <= most_work) {
        const bool has_lines = node.has_units() && index < task_.top;
        const int needed = has_lines ? task_.levels[task_.top] - task_.levels[index] : 0;
        if (has_lines && needed > depth) {
          sums_ = add_interval_maxima(patches_[index], &task_.values[problem.first_value[index]],
                                      sums_);
        } else {
          passed = larger(passed, needed);
          pass(index, has_lines);
        }
      }
      patches_[index].clear();
    }
    if (work_ <= most_work) {
      finish(batch);
    }
    patches_[0].clear();
    return work_ <= most_work ? depth : passed - 1;
  }

  /// The multiplications of the last batch.
  [[nodiscard]] double work() const { return work_; }

 private:
  Patch& patch(Index index) {
    std::vector<std::int32_t>& row_of = patches_[index].row_of;
    for (auto j = std::ssize(row_of); j < task_.problem.nodes[index].size(); ++j) {
      const bool zero =
          index < task_.top && magnitude(task_.values[task_.problem.first_value[index] + j]) == 0;
      row_of.push_back(zero ? Patch::kAlwaysZero : Patch::kUnreached);
    }
    return patches_[index];
  }

  void pass(Index index, bool has_lines) {
    const GraphProblem& problem = task_.problem;
    const GraphNode& node = problem.nodes[index];
    Patch& own = patches_[index];
    sums_ = pass_patch(own, has_lines ? &task_.ranges.units[problem.first_unit[index]] : nullptr,
                       node.bias.data(), &task_.ranges.absolute_sums[problem.first_value[index]],
                       sums_);
    for (const auto& [source, step] : node.terms) {
      const bool most_rows = 4 * std::ssize(own.entries) > step.rows();
      if (step.is_convolution()) {
        pass_window(patch(source), own, step);
      } else if (step.kind() == LinearOperator::Kind::dense && most_rows) {
        pass_whole(patch(source), own, step);
      } else {
        add_patch_by_rows(patch(source), own, step);
        work_ += kPatchColumns * (kWorkPerPatchRow + static_cast<double>(step.longest_row())) *
                 static_cast<double>(own.entries.size());
      }
    }
  }

  static View<double> as_view(std::vector<PatchRow>& rows) {
    return {rows[0].data(), std::ssize(rows), kPatchColumns, kPatchColumns};
  }
  [[nodiscard]] View<const double> given_view() const {
    return {given_[0].data(), std::ssize(given_), kPatchColumns, kPatchColumns};
  }

  void pass_whole(Patch& to, const Patch& from, const LinearOperator& step) {
    given_.assign(step.rows(), {});
    made_.resize(step.cols());
    for (size_t i = 0; i < from.entries.size(); ++i) {
      given_[from.entries[i]] = from.rows[i];
    }
    step.apply_transposed(as_view(made_), given_view(), false);
    add_patch_rows(to, 0, made_.data(), step.cols());
    work_ += kPatchColumns * step.work();
  }

  /// Positions along one axis.
  struct Span {
    Index first;
    Index count;
  };

  /// What `given` reaches on the way back. Cuts `axis` down to the two.
  static Span reach(Convolution::Axis& axis, Span given, bool plain) {
    const Index last = given.first + given.count - 1;
    const Index overhang = axis.meets(0, axis.kernel - 1);
    const Index first = plain ? larger(axis.meets(given.first, 0), 0)
                              : (larger(given.first - overhang, 0) + axis.stride - 1) / axis.stride;
    const Index end =
        plain ? smaller(axis.meets(last, axis.kernel - 1) + 1, axis.input)
              : smaller(larger(last + axis.padding + axis.stride, 0) / axis.stride, axis.output);
    const Span made{first, end - first};
    const Span inputs = plain ? made : given;
    const Span outputs = plain ? given : made;
    axis.padding = inputs.first - axis.meets(outputs.first, 0);
    axis.input = inputs.count;
    axis.output = outputs.count;
    return made;
  }

  void pass_window(Patch& to, const Patch& from, const LinearOperator& step) {
    const bool plain = step.kind() == LinearOperator::Kind::convolution;
    const auto [height, width] = image_sides(step);
    std::array<std::uint32_t, 2> least{height, width};
    std::array<std::uint32_t, 2> most{};
    places_.clear();
    for (const std::uint32_t entry : from.entries) {
      const std::uint32_t y = entry / width % height;
      const std::uint32_t x = entry % width;
      places_.push_back({entry / width / height, y, x});
      least = {smaller(least[0], y), smaller(least[1], x)};
      most = {larger(most[0], y), larger(most[1], x)};
    }
    const Span rows{least[0], most[0] - least[0] + 1};
    const Span columns{least[1], most[1] - least[1] + 1};
    Convolution shape = step.shape();
    const Index source_height = plain ? shape.axes[0].input : shape.axes[0].output;
    const Index source_width = plain ? shape.axes[1].input : shape.axes[1].output;
    const Span down = reach(shape.axes[0], rows, plain);
    const Span across = reach(shape.axes[1], columns, plain);
    if (down.count <= 0 || across.count <= 0) {
      return;
    }
    const Index channels = plain ? shape.in_channels : shape.out_channels;
    given_.assign(step.rows() / height / width * rows.count * columns.count, {});
    made_.assign(channels * down.count * across.count, {});
    for (size_t i = 0; i < places_.size(); ++i) {
      const auto [channel, y, x] = places_[i];
      given_[(channel * rows.count + y - rows.first) * columns.count + x - columns.first] =
          from.rows[i];
    }
    (plain ? convolve_transposed<double> : convolve<double>)(as_view(made_), shape, step.weight(),
                                                             given_view());
    for (Index line = 0; line < channels * down.count; ++line) {
      const Index y = line / down.count * source_height + down.first + line % down.count;
      add_patch_rows(to, y * source_width + across.first, &made_[line * across.count],
                     across.count);
    }
    work_ += kPatchColumns * (static_cast<double>(step.weight().size() * shape.output_area()) +
                              kWorkPerPatchRow * static_cast<double>(made_.size() + given_.size()));
  }

  [[nodiscard]] PatchSums with_ball_maxima(PatchSums sums) const {
    const Domain& ball = task_.problem.domain;
    const Patch& inputs = patches_[0];
    for (Index c = 0; c < kPatchColumns; ++c) {
      double squares = kUnderflow;
      for (size_t i = 0; i < inputs.entries.size(); ++i) {
        const double term = inputs.rows[i][c] * ball.center()[inputs.entries[i]];
        sums.constants[c] += term;
        sums.sizes[c] += std::abs(term);
        squares += inputs.rows[i][c] * inputs.rows[i][c];
      }
      sums.constants[c] += ball.radius() * std::sqrt(squares);
      sums.sizes[c] += ball.radius() * std::sqrt(squares);
    }
    return sums;
  }

  void finish(std::span<const Index> batch) {
    const GraphProblem& problem = task_.problem;
    const PatchSums sums = problem.domain.radius() > 0
                               ? with_ball_maxima(sums_)
                               : add_interval_maxima(patches_[0], task_.values.data(), sums_);
    // Once for the coefficients, and once for these sums themselves.
    const double share = 2 * chain_error(problem.longest_chain);
    const auto maximum = [&](size_t c) {
      return above(sums.constants[c] +
                   task_.safety_factor * (share * sums.sizes[c] + task_.underflow));
    };
    for (size_t i = 0; i < batch.size(); ++i) {
      Interval& range = task_.ranges.units[problem.first_unit[task_.top] + batch[i]].range;
      range = intersection(range, {-maximum(2 * i), maximum(2 * i + 1)});
    }
  }

  const PatchTask& task_;
  std::vector<Patch> patches_;
  PatchSums sums_;
  double work_ = 0;
  std::vector<PatchRow> given_;
  std::vector<PatchRow> made_;
  std::vector<std::array<std::uint32_t, 3>> places_;
};

/// `takes(node, count)` says if patches serve so many unstable entries. `choose(task, entries)`
/// gives a node's depth, for its unstable entries in their batches' order.
template <typename Takes, typename Choose>
Ranges ranges_by_patches(const GraphProblem& problem, double safety_factor, bool of_maxima,
                         const Takes& takes, const Choose& choose) {
  const std::vector<int> levels = unit_levels(problem);
  MaximumIntervals maxima(problem, of_maxima ? max_rounds(problem.nodes) : std::vector<MaxRound>());
  const auto narrow_node = [&](Index index, std::span<const Index> unstable,
                               std::span<const Interval> values, Ranges& ranges) {
    maxima.narrow(index, values, ranges);
    if (unstable.empty() || !takes(index, std::ssize(unstable))) {
      return false;
    }
    std::vector<std::pair<std::uint64_t, Index>> order;
    for (const Index j : unstable) {
      order.emplace_back(place_on_a_curve(problem, index, j), j);
    }
    std::ranges::sort(order);
    std::vector<Index> entries(order.size());
    std::ranges::transform(order, entries.begin(), [](const auto& pair) { return pair.second; });
    const double underflow = problem.underflow * (1 + largest_entry(ranges.absolute_sums));
    const PatchTask task{problem, safety_factor, levels, index, values, ranges, underflow};
    const int depth = choose(task, entries);
    if (depth < 0) {
      return false;
    }
    std::vector<std::optional<PatchWalk>> walks(ThreadBudget::current());
    const auto batches = static_cast<Index>((entries.size() - 1) / kUnitsPerBatch + 1);
    parallel_turns(batches, problem.stop, [&](Index batch, Index worker) {
      const auto rest = std::span(entries).subspan(batch * kUnitsPerBatch);
      PatchWalk& walk = walks[worker] ? *walks[worker] : walks[worker].emplace(task);
      walk.narrow(rest.first(smaller(rest.size(), kUnitsPerBatch)), depth, kUnproved);
    });
    return true;
  };
  Ranges ranges;
  RangeFinder(problem, safety_factor)
      .tighten(ranges, InputRegion(problem.domain, problem.inputs()), {}, narrow_node);
  return ranges;
}

}  // namespace

std::vector<int> unit_levels(const GraphProblem& problem) {
  std::vector<int> levels;
  for (const GraphNode& node : problem.nodes) {
    int level = 0;
    for (const GraphTerm& term : node.terms) {
      level = larger(level, levels[term.source]);
    }
    levels.push_back(level + (node.has_units() ? 1 : 0));
  }
  return levels;
}

Ranges root_ranges(const GraphProblem& problem, double safety_factor,
                   const Preparation& preparation) {
  const std::vector<std::int16_t>& depths = preparation.patch_depths;
  return ranges_by_patches(
      problem, safety_factor, preparation.simplified,
      [&](Index index, Index /*units*/) {
        return index < std::ssize(depths) && depths[index] >= 0;
      },
      [&](const PatchTask& task, std::span<const Index> /*entries*/) { return depths[task.top]; });
}

// A batch from the middle of the image shows what each depth costs. A node may take a few times its
// even share of the work that is left, since all later ranges gain from its own.
Ranges root_ranges_within(const GraphProblem& problem, double safety_factor, double work,
                          Preparation& preparation) {
  constexpr double kLeastWorkToSave = 2e9;
  constexpr double kSharesPerNode = 3;
  std::vector<std::int16_t>& depths = preparation.patch_depths;
  depths.clear();
  // What one column takes from each node to the input, if patches can serve the node.
  std::vector<double> column_work;
  double so_far = 0;
  bool convolves = false;
  for (const GraphNode& node : problem.nodes) {
    for (const GraphTerm& term : node.terms) {
      so_far += term.step.work() + kWorkPerPatchRow * static_cast<double>(node.size());
      convolves = convolves || term.step.is_convolution();
    }
    column_work.push_back(convolves ? so_far : 0);
  }
  // Intervals are exact for one step from a box.
  const auto takes = [&](Index index, Index units) {
    return 2 * static_cast<double>(units) * column_work[index] > kLeastWorkToSave &&
           (index > 1 || problem.domain.radius() > 0);
  };
  const auto choose = [&](const PatchTask& task, std::span<const Index> entries) {
    const auto nodes_left = static_cast<double>(
        std::ranges::count_if(std::span(problem.nodes).subspan(task.top), &GraphNode::has_units));
    const double batches = std::ceil(static_cast<double>(entries.size()) / kUnitsPerBatch);
    const double allowed = work * smaller(kSharesPerNode / nodes_left, 1.0) / batches;
    const auto sample = entries.subspan(entries.size() / 2 / kUnitsPerBatch * kUnitsPerBatch);
    PatchWalk walk(task);
    int depth = task.levels[task.top];
    for (int tried = depth + 1; depth >= 0 && depth < tried;) {
      tried = depth;
      depth = walk.narrow(sample.first(smaller(sample.size(), kUnitsPerBatch)), depth, allowed);
    }
    if (depth >= 0) {
      work -= batches * walk.work();
      depths.resize(problem.size(), kNoPatches);
      depths[task.top] = static_cast<std::int16_t>(depth);
    }
    return depth;
  };
  return ranges_by_patches(problem, safety_factor, preparation.simplified, takes, choose);
}

}  // namespace kinkbound::proof
