// The first fold, from the graph. Each value is a folded row, so a wide convolution costs a few
// columns for the inputs, and one for each open kink that reaches it.

/// The side of 0 that a region is on, for each input that is taken to be unbounded, and the length
/// at which the slice meets its axis. 0 for the other inputs.
using Orthant = std::array<double, kMostCellInputs>;

inline const Wall* make_face(const Frame& frame, int k, double level, int sign, bool exact,
                             Arena& arena) {
  const Affine g = sign * (axis(k) - axis(frame.inputs, level));
  return make_wall(frame, g, exact ? 0 : 0x1p-42 * frame.size_of(g),
                   {WallName::Kind::input, k, level, sign}, 2 * k + sign + 2, arena);
}

/// Cuts a box around the slice down to the domain's own faces.
inline const Polytope* clip_to_domain(const Polytope* cell, const Domain& domain, Arena& arena,
                                      Arena& scratch) {
  const Frame& frame = cell->frame();
  cell = cell->clipped(make_wall(frame, axis(frame.inputs), 0, {}, 0, arena), arena, scratch);
  for (int k = 0; k < frame.inputs; ++k) {
    const Interval bounds = bounds_of_input(domain, k);
    for (const int sign : {1, -1}) {
      if (const double level = sign > 0 ? bounds.low : bounds.high; std::isfinite(level)) {
        cell = cell->clipped(make_face(frame, k, level, sign, false, arena), arena, scratch);
      }
    }
  }
  return cell;
}

/// The domain, or its part in an orthant. Null while an input is neither bounded nor of one sign.
inline const Polytope* first_cell(const GraphProblem& problem, const Orthant& orthant,
                                  double spoiler, Arena& arena, Arena& scratch) {
  const auto inputs = static_cast<int>(problem.inputs());
  Frame& frame = *arena.keep(Frame{axis(inputs), axis(inputs), inputs, spoiler});
  const bool bounded = orthant == Orthant{};
  for (int k = 0; k < inputs; ++k) {
    frame.slice[k] = orthant[k] == 0 ? 0 : 1 / orthant[k];
    frame.reach[k] =
        orthant[k] == 0 ? magnitude(bounds_of_input(problem.domain, k)) : std::abs(orthant[k]);
  }
  if (!(frame.size_of(frame.reach) < kUnproved)) {
    return nullptr;
  }
  Affine ends[2] = {};
  std::array<const Wall*, 2 * kMostCellInputs> faces{};
  for (int k = 0; k < inputs; ++k) {
    const Interval bounds = bounds_of_input(problem.domain, k);
    for (const auto& [side, sign, bound] : {std::tuple(0, 1, bounds.low), {1, -1, bounds.high}}) {
      double& end = ends[side][k];
      if (bounded || sign * orthant[k] > 0) {
        end = bounded ? bound : 0;
        faces[2 * k + side] = make_face(frame, k, end, sign, true, arena);
      } else {
        end = -sign * (2 + 0.137 * k) * frame.reach[k];
        faces[2 * k + side] =
            make_wall(frame, sign * (axis(k) - end * frame.slice), 0, {}, 0, arena);
      }
    }
  }
  const Polytope* cell =
      arena.keep(Polytope(frame, ends[0], ends[1], std::span(faces).first(2 * inputs), arena));
  return bounded ? cell : clip_to_domain(cell, problem.domain, arena, scratch);
}

class RootFold {
 public:
  RootFold(const GraphProblem& problem, CellSettings chosen)
      : settings(chosen), kinks(problem), path(kinks.count()) {}

  /// False if the folded network is too large, or its numbers are.
  bool build() {
    const GraphProblem& problem = kinks.problem();
    const auto inputs = static_cast<int>(problem.inputs());
    Arena cell_memory;
    ExactWalls exact(kinks, path);
    SideFinder finder(path, exact);
    finder.start(first_cell(problem, {}, settings.spoiler, cell_memory, scratch_));
    nodes_.resize(problem.size());
    nodes_[0].roundings = 8 * inputs + 24;
    for (int k = 0; k < inputs; ++k) {
      nodes_[0].values.push_back(nodes_[0].memory.keep(Value{affine_row(axis(k)), axis(k), 0}));
    }
    for (Index index = 1; index < problem.size(); ++index) {
      if (!fold_node(index, finder)) {
        return false;
      }
      for (const GraphTerm& term : problem.nodes[index].terms) {
        if (problem.last_reader[term.source] == index) {
          nodes_[term.source].memory = {};
        }
      }
    }
    folded = {rows_.data(), static_cast<int>(facts.size()), smooth_units_};
    share = chain_error(nodes_.back().roundings + smooth_units_ + problem.outputs());
    absolute_jacobian = kinks.absolute_jacobian(path.sides());
    nodes_.clear();
    return absolute_jacobian < kUnproved;
  }

  CellSettings settings;
  Kinks kinks;
  /// With the sides that hold on the whole domain.
  KinkPath path;
  std::vector<RowFacts> facts;
  Folded folded{};
  double absolute_jacobian = 0;
  /// Of that: the most that any fold's Jacobian is off.
  double share = 0;

 private:
  static constexpr Index kMostOpenKinks = 4096;
  static constexpr Index kMostWeights = Index{1} << 21;
  /// Products of eight lanes, a few seconds.
  static constexpr Index kMostWork = Index{1} << 31;
  static constexpr std::int64_t kMostNodeBytes = std::int64_t{1} << 29;

  struct Value {
    FoldedRow row;
    /// The value in the network of absolute weights.
    Affine absolute;
    int layer;
  };
  struct NodeValues {
    Arena memory;
    /// Null for a value that is exactly 0.
    std::vector<const Value*> values;
    /// The most on any path to the node, in this fold and all later ones together.
    Index roundings = 0;
  };

  static FoldedRow affine_row(const Affine& affine) {
    return {affine, nullptr, 0, 0, 0, 0, -kUnproved, kUnproved};
  }

  /// constant * w + the sum of `parts_`. Null if that is exactly 0.
  Value* sum_parts(double constant, Arena& memory) {
    if (constant == 0 && parts_.empty()) {
      return nullptr;
    }
    const auto inputs = static_cast<int>(kinks.problem().inputs());
    Affine absolute = where_less(lane_numbers<kAffineLanes>(), filled<kAffineLanes>(inputs + 1),
                                 kLeastAbsoluteValue, Affine{}) +
                      axis(inputs, std::abs(constant));
    int layer = 0;
    for (const auto [factor, row] : parts_) {
      const Value& part = *reinterpret_cast<const Value*>(row);
      absolute += std::abs(factor) * part.absolute;
      layer = larger(layer, part.layer);
      work_ += 4 + (row->last - row->first) / 8;
    }
    Value* sum = memory.keep(Value{affine_row({}), absolute, layer});
    RowSum(axis(inputs, constant), parts_, 0, 0, memory).write_to(sum->row);
    in_range_ = in_range_ && reduced<Reduction::sum>(absolute) < kLargestAbsoluteValue;
    return sum;
  }

  const Value* shifted(const Value* value, double level, Arena& memory) {
    if (level == 0) {
      return value;
    }
    parts_.clear();
    add_part(parts_, 1, value);
    return sum_parts(-level, memory);
  }

  static void add_part(std::vector<RowTerm>& parts, double factor, const Value* value) {
    if (factor != 0 && value != nullptr) {
      parts.push_back({factor, &value->row});
    }
  }

  void keep_row(const FoldedRow& given) {
    FoldedRow row = given;
    const RowTerm copy{1, &given};
    RowSum({}, {&copy, 1}, 0, 0, memory_).write_to(row);
    rows_.push_back(row);
    weights_ += row.last - row.first;
  }

  /// The output of a kink with this input.
  const Value* pass_kink(const Value* input, const RowFacts& known, SideFinder& finder,
                         Index index) {
    RowFacts own = known;
    if (input == nullptr && own.smooth == nullptr) {
      path.fix(own.kink, KinkSide::off);
      return nullptr;
    }
    const auto number = static_cast<int>(facts.size());
    Value output =
        input != nullptr ? *input : Value{affine_row({}), axis(0, kLeastAbsoluteValue), 0};
    own.rounding = chain_error(nodes_[index].roundings) * output.absolute;
    own.layer = output.layer++;
    output.row.id = number;
    const KinkSide side = finder.settle(output.row, own, number);
    if (side != KinkSide::open) {
      return side == KinkSide::on ? input : nullptr;
    }
    facts.push_back(own);
    keep_row(output.row);
    output.row = affine_row({});
    RowSum unit({}, {}, number, number + 1, nodes_[index].memory);
    unit.weight(number) = 1;
    unit.write_to(output.row);
    return nodes_[index].memory.keep(output);
  }

  const Value* pass_unit(const Value* input, Index index, Index entry, SideFinder& finder) {
    const GraphProblem& problem = kinks.problem();
    const Activation& activation = problem.nodes[index].activation(entry);
    const auto unit = static_cast<std::int32_t>(problem.first_unit[index] + entry);
    const auto kink = static_cast<std::int32_t>(kinks.first(unit));
    const bool feeds = problem.first_unit[index + 1] < problem.units();
    if (!activation.is_piecewise_linear()) {
      ++smooth_units_;
      return pass_kink(input, {{}, kink, unit, 0, 0, &activation, false}, finder, index);
    }
    Arena& memory = nodes_[index].memory;
    const std::vector<double>& breakpoints = activation.breakpoints();
    const std::vector<double>& slopes = activation.slopes();
    pieces_.clear();
    add_part(pieces_, slopes[0], shifted(input, breakpoints.empty() ? 0 : breakpoints[0], memory));
    for (int k = 0; k < std::ssize(breakpoints); ++k) {
      const RowFacts own{{}, kink + k, unit, breakpoints[k], 0, nullptr, feeds};
      add_part(pieces_, slopes[k + 1] - slopes[k],
               pass_kink(shifted(input, breakpoints[k], memory), own, finder, index));
    }
    if (pieces_.size() == 1 && pieces_[0].factor == 1 && activation.parameter() == 0) {
      return reinterpret_cast<const Value*>(pieces_[0].row);
    }
    std::swap(parts_, pieces_);
    return sum_parts(activation.parameter(), memory);
  }

  // A weight is rounded once for each kink that a later fold substitutes into its row.
  void count_roundings(Index index) {
    const GraphProblem& problem = kinks.problem();
    const GraphNode& node = problem.nodes[index];
    Index own = longest_sum(node);
    if (node.has_units() || index + 1 == problem.size()) {
      size_t pieces = 0;
      for (const Activation& activation : node.activations()) {
        pieces = larger(pieces, activation.slopes().size());
      }
      own += static_cast<Index>(facts.size() + pieces) + 8;
    }
    Index before = nodes_[0].roundings;
    for (const GraphTerm& term : node.terms) {
      before = larger(before, nodes_[term.source].roundings);
    }
    nodes_[index].roundings = before + own;
  }

  bool fold_node(Index index, SideFinder& finder) {
    const GraphProblem& problem = kinks.problem();
    const GraphNode& node = problem.nodes[index];
    NodeValues& made = nodes_[index];
    count_roundings(index);
    for (Index j = 0; j < node.size(); ++j) {
      parts_.clear();
      for (const GraphTerm& term : node.terms) {
        list_row(term.step, j, entries_);
        const std::vector<const Value*>& sources = nodes_[term.source].values;
        for (const auto [column, factor] : entries_) {
          add_part(parts_, factor, sources[column]);
        }
        work_ += std::ssize(entries_);
      }
      const Arena::Mark mark = made.memory.mark();
      const Value* value = sum_parts(node.bias[j], made.memory);
      if (!in_range_) {
        return false;
      }
      if (node.has_units()) {
        value = pass_unit(value, index, j, finder);
      } else if (index + 1 == problem.size()) {
        keep_row(value != nullptr ? value->row : affine_row({}));
      }
      if (value == nullptr) {
        made.memory.release(mark);
      }
      made.values.push_back(value);
      if (!in_range_ || std::ssize(facts) > kMostOpenKinks || weights_ > kMostWeights ||
          work_ > kMostWork || made.memory.bytes() > kMostNodeBytes ||
          (j % 256 == 255 && problem.stop())) {
        return false;
      }
    }
    return true;
  }

  Arena memory_;
  std::vector<FoldedRow> rows_;
  int smooth_units_ = 0;

  Arena scratch_;
  std::vector<NodeValues> nodes_;
  std::vector<SparseRows<double>::Entry> entries_;
  std::vector<RowTerm> parts_;
  std::vector<RowTerm> pieces_;
  Index work_ = 0;
  Index weights_ = 0;
  bool in_range_ = true;
};
