// Advice: multipliers for the relaxation, by the iterations of certify/graph/low_rank.hpp at
// rank 8. Each kink keeps its last adjoint, so a cell starts from the solution of its neighbour.

class FoldedLowRankSolver {
 public:
  explicit FoldedLowRankSolver(std::span<const RowFacts> facts)
      : facts_(facts),
        adjoints_(facts.size()),
        own_(facts.size()),
        outputs_of_kinks_(facts.size()),
        inputs_of_kinks_(facts.size()),
        squares_(facts.size()),
        ratios_(facts.size()) {
    Random random(0);
    for (Lanes& noise : noise_) {
      std::uint64_t bits = random.bits();
      for (int lane = 0; lane < 8; ++lane, bits >>= 8) {
        noise[lane] = (static_cast<double>(bits & 255) - 127.5) / 209;
      }
    }
    for (Lanes& adjoint : adjoints_) {
      adjoint = next_noise();
    }
    for (Lanes& tangent : tangents_) {
      tangent = next_noise();
    }
  }

  /// `network` must stay as it is until the next start.
  void start(const TangentNetwork& network) {
    // Without noise the columns would fall together, and not part again where a cell needs them.
    constexpr double kShake = 0.1;
    network_ = network;
    steps_ = 0;
    value_ = 0;
    for (size_t j = 0; j < network.kinks.size(); ++j) {
      const Lanes& adjoint = adjoints_[network.kinks[j].id];
      const double length = std::sqrt(dot(adjoint, adjoint));
      own_[j] = length < 1e100 ? adjoint + kShake * (length + kFloor) * next_noise() : next_noise();
    }
    for (Index g = 0; g < network.inputs->groups(); ++g) {
      const bool usable = dot(tangents_[g], tangents_[g]) < 2;
      tangents_[g] = usable ? tangents_[g] + kShake * next_noise() : next_noise();
    }
    normalise_tangents();
    output_tangents_.resize(network.outputs.size());
    output_lengths_.resize(network.outputs.size());
  }

  [[nodiscard]] int steps() const { return steps_; }
  /// At most the relaxation's optimum, and rising towards it.
  [[nodiscard]] double value() const { return value_; }
  /// Of the last step.
  [[nodiscard]] double gain() const { return gain_; }
  /// How much a kink adds to it, and whether it leans to being on.
  [[nodiscard]] double score(int kink) const { return ratios_[kink] * squares_[kink]; }
  [[nodiscard]] bool leans_on(int kink) const {
    return dot(own_[kink], inputs_of_kinks_[kink]) > 0;
  }

  void step() {
    pass_forward();
    pass_back();
    const double before = std::exchange(value_, normalise_tangents());
    gain_ = value_ - before;
    ++steps_;
  }

  /// Multipliers for a goal above the value. The room is shared evenly among the layers.
  void propose(double goal, Multipliers& multipliers) const {
    const std::span<const FoldedRow> kinks = network_.kinks;
    int first_layer = std::numeric_limits<int>::max();
    int last_layer = -1;
    for (const FoldedRow& row : kinks) {
      first_layer = smaller(first_layer, facts_[row.id].layer);
      last_layer = larger(last_layer, facts_[row.id].layer);
    }
    const int layers = kinks.empty() ? 0 : last_layer - first_layer + 1;
    const double room = std::pow(goal / value_, 2.0 / (layers + (layers == 0 ? 2 : 1)));
    multipliers.kinks.resize(kinks.size());
    double factor = 1;
    int layer = first_layer;
    for (size_t j = 0; j < kinks.size(); ++j) {
      for (; layer < facts_[kinks[j].id].layer; ++layer) {
        factor /= room;
      }
      for (; layer > facts_[kinks[j].id].layer; --layer) {
        factor *= room;
      }
      multipliers.kinks[j] = factor * ratios_[j];
    }
    const std::span<const double> lengths(input_lengths_.data(), network_.inputs->groups());
    share_out(value_ * room, room, lengths, network_.input_cube, multipliers.inputs);
    share_out(
        goal / (value_ * room) * goal * (1 - chain_error(4 * std::ssize(output_lengths_) + 64)),
        room, output_lengths_, network_.output_cube, multipliers.outputs);
  }

 private:
  /// Keeps every tangent and adjoint from 0, in a way that the kinks around it agree with.
  static constexpr double kFloor = 1e-30;
  static constexpr double kLeastSquare = 1e-200;

  static void share_out(double total, double room, std::span<const double> lengths, bool cube,
                        std::vector<double>& weights) {
    weights.assign(lengths.size(), total);
    if (!cube) {
      return;
    }
    double sum = 0;
    for (const double length : lengths) {
      sum += length;
    }
    const double even = (1 - 1 / room) / 4;
    for (size_t g = 0; g < lengths.size(); ++g) {
      weights[g] *= (1 - even) * lengths[g] / sum + even / static_cast<double>(lengths.size());
    }
  }

  const Lanes& next_noise() { return noise_[(place_ = place_ * 5 + 1) >> 24]; }

  /// Scales each of `rows` as the unit ball needs it, and returns the length that they had.
  static double normalise(std::span<Lanes> rows, double* lengths, bool cube) {
    double total = 0;
    for (size_t g = 0; g < rows.size(); ++g) {
      const double square = dot(rows[g], rows[g]) + kLeastSquare;
      lengths[g] = cube ? std::sqrt(square) : 0;
      total += cube ? lengths[g] : square;
    }
    total = cube ? total : std::sqrt(total);
    const double inverse = 1 / total;
    for (size_t g = 0; g < rows.size(); ++g) {
      rows[g] = (cube ? 1 / lengths[g] : inverse) * rows[g];
    }
    return total;
  }

  double normalise_tangents() {
    return normalise(std::span(tangents_).first(network_.inputs->groups()), input_lengths_.data(),
                     network_.input_cube);
  }

  [[nodiscard, gnu::always_inline]] Lanes tangent_of(const FoldedRow& row, int inputs) const {
    Lanes even = kFloor * noise_[row.id & 255];
    Lanes odd{};
    for (int k = 0; k < inputs; ++k) {
      odd += row.affine[k] * of_inputs_[k];
    }
    int i = row.first;
    for (; i + 1 < row.last; i += 2) {
      even += row.weight(i) * outputs_of_kinks_[i];
      odd += row.weight(i + 1) * outputs_of_kinks_[i + 1];
    }
    if (i < row.last) {
      even += row.weight(i) * outputs_of_kinks_[i];
    }
    return even + odd;
  }

  void pass_forward() {
    const SidePart& part = *network_.inputs;
    const auto inputs = static_cast<int>(part.entries.back().index + 1);
    of_inputs_.fill(Lanes{});
    for (Index place = 0; place < std::ssize(part.entries); ++place) {
      of_inputs_[part.entries[place].index] =
          part.entries[place].factor * tangents_[part.group_of(place)];
    }
    for (size_t j = 0; j < network_.kinks.size(); ++j) {
      const Lanes input = tangent_of(network_.kinks[j], inputs);
      inputs_of_kinks_[j] = input;
      squares_[j] = dot(input, input) + kLeastSquare;
      const double ratio = std::sqrt(squares_[j] / (dot(own_[j], own_[j]) + kLeastSquare));
      outputs_of_kinks_[j] = 0.5 * (input + ratio * own_[j]);
      own_[j] = kFloor * noise_[(j + 77) & 255];
    }
    for (size_t o = 0; o < network_.outputs.size(); ++o) {
      output_tangents_[o] = tangent_of(network_.outputs[o], inputs);
    }
    normalise(output_tangents_, output_lengths_.data(), network_.output_cube);
  }

  [[gnu::always_inline]] void hand_back(const FoldedRow& row, const Lanes& given, int inputs) {
    const Lanes adjoint = given;
    for (int k = 0; k < inputs; ++k) {
      of_inputs_[k] += row.affine[k] * adjoint;
    }
    Lanes* own = own_.data() + row.first;
    const double* weights = row.weights;
    for (int i = 0, count = row.last - row.first; i < count; ++i) {
      own[i] += weights[i] * adjoint;
    }
  }

  void pass_back() {
    const SidePart& part = *network_.inputs;
    const auto inputs = static_cast<int>(part.entries.back().index + 1);
    of_inputs_.fill(Lanes{});
    for (size_t o = 0; o < network_.outputs.size(); ++o) {
      hand_back(network_.outputs[o], output_tangents_[o], inputs);
    }
    for (auto j = static_cast<int>(network_.kinks.size()) - 1; j >= 0; --j) {
      const Lanes adjoint = adjoints_[network_.kinks[j].id] = own_[j];
      ratios_[j] = std::sqrt((dot(adjoint, adjoint) + kLeastSquare) / squares_[j]);
      hand_back(network_.kinks[j], 0.5 * (adjoint + ratios_[j] * inputs_of_kinks_[j]), inputs);
    }
    std::fill_n(tangents_.begin(), part.groups(), Lanes{});
    for (Index place = 0; place < std::ssize(part.entries); ++place) {
      tangents_[part.group_of(place)] +=
          part.entries[place].factor * of_inputs_[part.entries[place].index];
    }
  }

  std::array<Lanes, 256> noise_;
  /// Of the groups of inputs, and of the inputs themselves.
  std::array<Lanes, kMostCellInputs> tangents_;
  std::array<Lanes, kMostCellInputs> of_inputs_;
  std::array<double, kMostCellInputs> input_lengths_{};
  std::span<const RowFacts> facts_;
  TangentNetwork network_{};
  std::uint32_t place_ = 1;
  int steps_ = 0;
  double value_ = 0;
  double gain_ = 0;
  /// The adjoints of the kinks' outputs: by id, and by place in the present network.
  std::vector<Lanes> adjoints_;
  std::vector<Lanes> own_;
  std::vector<Lanes> outputs_of_kinks_;
  std::vector<Lanes> inputs_of_kinks_;
  /// The squared length of each kink's input, and the adjoint's length over its length.
  std::vector<double> squares_;
  std::vector<double> ratios_;
  std::vector<Lanes> output_tangents_;
  std::vector<double> output_lengths_;
};
