// LipSDP-Neuron (Fazlyab et al., 2019) on a folded network, as one Cholesky factorisation.
//
// Let v be a tangent of the inputs, u and t those of each open kink's input and output, and p a
// direction of the outputs. Then t (t - u) <= 0, so if for positive a, b and y the form
//
//   the sum of a v^2 + the sum of b p^2 - 2 <p, outputs> + the sum of 2 y t (t - u)
//
// is positive definite, the Jacobian's norm is at most sqrt(A B). Here A is the most that the sum
// of a v^2 can be on the inputs' unit ball, and B likewise for p.

/// A folded network as some slices of the Jacobian see it. Every kink has slopes from 0 to 1.
struct TangentNetwork {
  std::span<const FoldedRow> kinks;
  /// One for each group.
  std::span<const FoldedRow> outputs;
  const SidePart* inputs;
  /// Whether each group has length 1 by itself, and not all of them together.
  bool input_cube;
  bool output_cube;
};

/// Adds up the tied outputs. A smooth unit with slopes from l to h becomes l u + (h - l) t.
inline std::span<const FoldedRow> seen_outputs(const Folded& folded,
                                               std::span<const RowFacts> facts,
                                               const SidePart& part, Arena& arena) {
  const FoldedRow* covered = folded.rows + folded.kinks + part.entries[0].index;
  if (part.tied == 1 && folded.smooth_units == 0) {
    return {covered, part.entries.size()};
  }
  auto* rows = arena.take<FoldedRow>(part.groups());
  auto* terms = arena.take<RowTerm>(part.tied + folded.smooth_units + 1);
  std::copy_n(covered + part.tied - 1, part.groups(), rows);
  for (Index k = 0; k < part.tied; ++k) {
    terms[k] = {part.entries[k].factor, covered + k};
  }
  RowSum({}, std::span(terms, part.tied), 0, 0, arena).write_to(rows[0]);
  auto* widths = arena.take<std::pair<int, double>>(folded.smooth_units);
  for (FoldedRow& row : std::span(rows, folded.smooth_units > 0 ? part.groups() : 0)) {
    int count = 0;
    for (int i = row.first; i < row.last; ++i) {
      const FoldedRow& unit = folded.rows[i];
      if (const Activation* smooth = facts[unit.id].smooth; smooth && row.weight(i) != 0) {
        // Ends that cross leave no point, and then any slope will do.
        const Interval slopes = slope_range(*smooth, {smaller(unit.low, unit.high), unit.high});
        widths[count] = {i, row.weight(i) * above(slopes.high - slopes.low)};
        terms[count++] = {row.weight(i) * slopes.low, &unit};
      }
    }
    terms[count] = {1, &row};
    RowSum sum({}, std::span(terms, count + 1), 0, 0, arena);
    for (const auto& [i, weight] : std::span(widths, count)) {
      sum.weight(i) = weight;
    }
    sum.write_to(row);
  }
  return {rows, static_cast<size_t>(part.groups())};
}

struct Multipliers {
  /// a and b, one for each group. On a ball they are all the same.
  std::vector<double> inputs;
  std::vector<double> outputs;
  /// y.
  std::vector<double> kinks;
};

/// The variables are v, then p if there are few outputs, then t, and then p if there are many. They
/// are eliminated from the last to the first, in which order the last layer's kinks never mix.
class DefiniteTest {
 public:
  /// The bound that the multipliers prove, or kUnproved.
  double bound(const TangentNetwork& network, const Multipliers& multipliers, Arena& scratch) {
    constexpr int kFewOutputs = 16;
    network_ = &network;
    multipliers_ = &multipliers;
    groups_ = static_cast<int>(network.inputs->groups());
    const auto outputs = static_cast<int>(network.outputs.size());
    first_kink_ = groups_ + (outputs <= kFewOutputs ? outputs : 0);
    const int size = groups_ + outputs + static_cast<int>(network.kinks.size());
    // An entry of the form or of its factor errs by a share of the two diagonal entries' mean.
    shrink_ = 1 - 4.0 * size * (size + 4) * 0x1p-53;
    const Arena::Mark mark = scratch.mark();
    active_.clear();
    waiting_.clear();
    widest_waiting_ = 0;
    bool definite = true;
    for (int j = size - 1; j >= 0 && definite; --j) {
      definite = eliminate(j, scratch);
    }
    scratch.release(mark);
    return definite ? above(above(std::sqrt(total(multipliers.inputs, network.input_cube))) *
                            above(std::sqrt(total(multipliers.outputs, network.output_cube))))
                    : kUnproved;
  }

 private:
  /// A row of the factor, which is 0 from `extent` on.
  struct FactorRow {
    const Lanes* blocks;
    int extent;
  };

  static double total(const std::vector<double>& weights, bool cube) {
    double largest = 0;
    for (const double weight : weights) {
      largest = larger(largest, weight);
    }
    return cube ? sum_above(weights.data(), std::ssize(weights)) : largest;
  }

  void add_inputs(const FoldedRow& given, double factor, double* row) const {
    const SidePart& inputs = *network_->inputs;
    for (Index place = 0; place < std::ssize(inputs.entries); ++place) {
      const auto [index, scale] = inputs.entries[place];
      row[inputs.group_of(place)] += scale * given.affine[index];
    }
    for (int g = 0; g < groups_; ++g) {
      row[g] *= factor;
    }
  }

  /// Writes the form's entries before the diagonal to zeros, and returns that on it.
  double load(int j, double* row) const {
    const auto kinks = static_cast<int>(network_->kinks.size());
    if (j < groups_) {
      return multipliers_->inputs[j];
    }
    if (j < first_kink_) {
      add_inputs(network_->outputs[j - groups_], -1, row);
      return multipliers_->outputs[j - groups_];
    }
    const int k = j - first_kink_;
    const FoldedRow& given = k < kinks ? network_->kinks[k] : network_->outputs[k - kinks];
    const double factor = k < kinks ? multipliers_->kinks[k] : 1;
    add_inputs(given, -factor, row);
    for (int i = given.first; i < given.last; ++i) {
      row[first_kink_ + i] = -factor * given.weight(i);
    }
    for (int o = 0; groups_ + o < first_kink_; ++o) {
      const FoldedRow& output = network_->outputs[o];
      row[groups_ + o] = output.first <= k && k < output.last ? -output.weight(k) : 0;
    }
    return k < kinks ? 2 * factor : multipliers_->outputs[k - kinks];
  }

  /// Where row j of the form has only zeros left before the diagonal.
  [[nodiscard]] int own_extent(int j) const {
    const auto kinks = static_cast<int>(network_->kinks.size());
    const int k = j - first_kink_;
    return k < 0
               ? j
               : first_kink_ + (k < kinks ? network_->kinks[k] : network_->outputs[k - kinks]).last;
  }

  template <int Count>
  [[gnu::always_inline]] void subtract_active(int j, int first, Lanes* blocks) const {
    Lanes sums[Count];
#pragma GCC unroll 4
    for (int b = 0; b < Count; ++b) {
      sums[b] = blocks[first + b];
    }
    for (const Lanes* done : active_) {
      const double factor = done->data()[j];
#pragma GCC unroll 4
      for (int b = 0; b < Count; ++b) {
        sums[b] = sums[b] - factor * done[first + b];
      }
    }
#pragma GCC unroll 4
    for (int b = 0; b < Count; ++b) {
      blocks[first + b] = sums[b];
    }
  }

  void activate_rows_beyond(int j) {
    widest_waiting_ = 0;
    size_t left = 0;
    for (const FactorRow row : waiting_) {
      if (row.extent > j) {
        active_.push_back(row.blocks);
      } else {
        waiting_[left++] = row;
        widest_waiting_ = larger(widest_waiting_, row.extent);
      }
    }
    waiting_.resize(left);
  }

  // Lanes past the diagonal hold anything, and reach only lanes past later diagonals.
  bool eliminate(int j, Arena& scratch) {
    if (widest_waiting_ > j) {
      activate_rows_beyond(j);
    }
    const bool mixed = !active_.empty();
    const int extent = mixed ? j : own_extent(j);
    const int count = blocks_for(extent + 1);
    auto* blocks = scratch.take<Lanes>(count);
    for (int b = 0; b < count; ++b) {
      blocks[b] = Lanes{};
    }
    double pivot = shrink_ * load(j, blocks->data());
    if (!(pivot < 1e200)) {
      return false;
    }
    if (mixed) {
      blocks->data()[j] = pivot;
      int b = 0;
      for (; b + 4 <= count; b += 4) {
        subtract_active<4>(j, b, blocks);
      }
      if (count - b == 3) {
        subtract_active<3>(j, b, blocks);
      } else if (count - b == 2) {
        subtract_active<2>(j, b, blocks);
      } else if (count - b == 1) {
        subtract_active<1>(j, b, blocks);
      }
      pivot = blocks->data()[j];
    }
    if (!(pivot > 1e-200)) {
      return false;
    }
    const double scale = 1 / std::sqrt(pivot);
    for (int b = 0; b < count; ++b) {
      blocks[b] = scale * blocks[b];
    }
    if (mixed) {
      active_.push_back(blocks);
    } else {
      waiting_.push_back({blocks, extent});
      widest_waiting_ = larger(widest_waiting_, extent);
    }
    return true;
  }

  const TangentNetwork* network_ = nullptr;
  const Multipliers* multipliers_ = nullptr;
  int groups_ = 0;
  int first_kink_ = 0;
  double shrink_ = 1;
  /// The finished rows that reach the present column, and those that do not yet.
  std::vector<const Lanes*> active_;
  std::vector<FactorRow> waiting_;
  int widest_waiting_ = 0;
};
