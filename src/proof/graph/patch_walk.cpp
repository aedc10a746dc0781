#include "proof/graph/patch_walk.hpp"

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound::proof {
namespace {

/// Unit i of a batch has column 2 i for its lower end, and 2 i + 1 for its upper end.
constexpr Index kPatchColumns = 16;
constexpr size_t kUnitsPerBatch = kPatchColumns / 2;

using PatchRow = std::array<double, kPatchColumns>;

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

  [[nodiscard]] CoefficientRows block() {
    return {reinterpret_cast<double*>(rows.data()), entries};
  }

  void clear() {
    for (const std::int32_t entry : entries) {
      row_of[entry] = kUnreached;
    }
    entries.clear();
    rows.clear();
  }
};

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

/// One thread's way back.
class PatchWalk {
 public:
  explicit PatchWalk(const PatchTask& task)
      : task_(task), patches_(task.top + 1), sums_(task.problem, task.safety_factor) {}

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
    sums_.start(kPatchColumns);
    work_ = 0;
    int passed = 0;
    for (Index index = task_.top; index > 0; --index) {
      const GraphNode& node = problem.nodes[index];
      if (!patches_[index].entries.empty() && work_ <= most_work) {
        const bool has_lines = node.has_units() && index < task_.top;
        const int needed = has_lines ? task_.levels[task_.top] - task_.levels[index] : 0;
        if (has_lines && needed > depth) {
          sums_.end_at(patches_[index].block(), &task_.values[problem.first_value[index]]);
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
    sums_.pass(own.block(), has_lines ? &task_.ranges.units[problem.first_unit[index]] : nullptr,
               {node.bias.data(), &task_.ranges.absolute_sums[problem.first_value[index]]});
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

  void finish(std::span<const Index> batch) {
    const GraphProblem& problem = task_.problem;
    sums_.finish(0, task_.largest_sum);
    sums_.find_maxima(patches_[0].block(), task_.region, maxima_);
    for (size_t i = 0; i < batch.size(); ++i) {
      Interval& range = task_.ranges.units[problem.first_unit[task_.top] + batch[i]].range;
      range = intersection(range, {-maxima_[2 * i], maxima_[2 * i + 1]});
    }
  }

  const PatchTask& task_;
  std::vector<Patch> patches_;
  LinearSums sums_;
  std::vector<double> maxima_;
  double work_ = 0;
  std::vector<PatchRow> given_;
  std::vector<PatchRow> made_;
  std::vector<std::array<std::uint32_t, 3>> places_;
};

Index batch_count(const PatchTask& task) {
  return static_cast<Index>((task.entries.size() - 1) / kUnitsPerBatch + 1);
}

std::span<const Index> patch_batch(const PatchTask& task, Index batch) {
  const auto rest = task.entries.subspan(batch * kUnitsPerBatch);
  return rest.first(smaller(rest.size(), kUnitsPerBatch));
}

}  // namespace

void narrow_by_patches(const PatchTask& task, int depth) {
  std::vector<std::optional<PatchWalk>> walks(ThreadBudget::current());
  parallel_turns(batch_count(task), task.problem.stop, [&](Index batch, Index worker) {
    PatchWalk& walk = walks[worker] ? *walks[worker] : walks[worker].emplace(task);
    walk.narrow(patch_batch(task, batch), depth, kUnproved);
  });
}

// A batch from the middle of the image shows what each depth costs.
int affordable_depth(const PatchTask& task, double& work) {
  const auto batches = static_cast<double>(batch_count(task));
  const auto sample = patch_batch(task, std::ssize(task.entries) / 2 / Index{kUnitsPerBatch});
  PatchWalk walk(task);
  int depth = task.levels[task.top];
  for (int tried = depth + 1; depth >= 0 && depth < tried;) {
    tried = depth;
    depth = walk.narrow(sample, depth, work / batches);
  }
  work = batches * walk.work();
  return depth;
}

}  // namespace kinkbound::proof
