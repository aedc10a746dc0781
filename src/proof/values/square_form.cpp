// Rows go forward through the graph, a stage at a time. The variables of the last stage are read
// only by the outputs, so their coefficients come from one pass back, and they get no columns.
#include "proof/values/square_form.hpp"

#include "base/narrow.hpp"
#include "proof/values/secants.hpp"

namespace kinkbound::proof {
namespace {

constexpr double kMostFormEntries = 0x1p25;
constexpr double kMostFormWork = 6e10;
constexpr double kLeastVariableSize = 0x1p-400;

class SquareFolder {
  struct Block {
    Matrix rows;
    Vector errors;
  };
  /// A variable's share of a unit's value: constant + on_source * source + on_itself * variable.
  struct Piece {
    double constant = 0;
    double on_source = 0;
    double on_itself = 0;
    double error = 0;
  };

 public:
  SquareFolder(const ValueProblem& problem, const Ranges& ranges)
      : graph_(problem.graph()),
        joint_(problem.joint()),
        ranges_(ranges),
        output_(graph_.norm() == Norm::l2 ? graph_.first_twinned() : joint_.size() - 1),
        stage_of_(output_ + 1),
        variable_of_(joint_.units()),
        pair_of_(joint_.units()),
        sums_(output_ + 1),
        values_(output_ + 1) {
    form_.share = problem.safety_factor() * chain_error(joint_.longest_chain + joint_.units() + 8);
  }

  std::optional<SquareForm> fold(std::span<const Interval> box, std::span<const Index> named) {
    order_nodes();
    place_inputs(box);
    choose_units(named);
    number_variables();
    if (form_.stages.size() < 2 || form_.stages[0].count() == 0 || is_too_large()) {
      return std::nullopt;
    }
    pieces_.resize(form_.variables.size());
    write_sources_of_inputs();
    for (const Index index : order_) {
      if (joint_.stop()) {
        return std::nullopt;
      }
      sum_terms(index);
      if (index != output_) {
        activate(index);
      }
    }
    write_outputs();
    return std::move(form_);
  }

 private:
  [[nodiscard]] Index dense() const { return form_.stages.back().first; }
  [[nodiscard]] Index width_before(Index stage) const {
    return padded(smaller(starts_[stage], dense()));
  }
  [[nodiscard]] double with_room(double error, double length) const {
    return (error + form_.share * length) * (1 + form_.share) + kUnderflow;
  }
  [[nodiscard]] auto source_of(Index variable) {
    SquareForm::Stage& stage =
        *(std::ranges::upper_bound(form_.stages, variable, {}, &SquareForm::Stage::first) - 1);
    return stage.sources.row(variable - stage.first);
  }

  void order_nodes() {
    std::vector<bool> needed(output_ + 1);
    needed[output_] = true;
    for (Index index = output_; index > 0; --index) {
      for (const GraphTerm& term : joint_.nodes[index].terms) {
        needed[term.source] = needed[term.source] || needed[index];
      }
    }
    for (Index index = 1; index <= output_; ++index) {
      for (const GraphTerm& term : joint_.nodes[index].terms) {
        const Index layers = joint_.nodes[term.source].has_units() ? 1 : 0;
        stage_of_[index] = larger(stage_of_[index], stage_of_[term.source] + layers);
      }
      if (needed[index]) {
        order_.push_back(index);
      }
    }
    std::ranges::stable_sort(order_, {}, [&](Index index) { return stage_of_[index]; });
  }

  void place_inputs(std::span<const Interval> box) {
    form_.middle.resize(joint_.inputs());
    form_.halves.resize(joint_.inputs());
    form_.variables.emplace_back();
    for (Index k = 0; k < joint_.inputs(); ++k) {
      const auto [low, high] = box[k];
      const double middle = form_.middle[k] = std::clamp(low / 2 + high / 2, low, high);
      form_.halves[k] = low < high ? above(larger(high - middle, middle - low)) : 0;
      if (low < high) {
        form_.variables.push_back({k});
      }
    }
    form_.stages.push_back({1, Matrix::Zero(std::ssize(form_.variables) - 1, kLanes)});
  }

  /// Until they are numbered, `variable_of_` is 1 for a unit that needs one, and -1 for the others
  /// that the outputs read.
  void choose_units(std::span<const Index> named) {
    for (const Index index : std::span(order_).first(order_.size() - 1)) {
      for (Index unit = joint_.first_unit[index]; unit < joint_.first_unit[index + 1]; ++unit) {
        variable_of_[unit] = ranges_.units[unit].stable() ? -1 : 1;
      }
    }
    for (const Index unit : named) {
      variable_of_[unit] = std::abs(variable_of_[unit]);
    }
    for (const UnitPair& pair : graph_.pairs()) {
      Index& first = variable_of_[pair.first];
      Index& second = variable_of_[pair.second];
      if (first * second != 0 && first + second >= 0 && pair_of_[pair.second] == nullptr &&
          stage_of_[joint_.node_of(pair.first)] == stage_of_[joint_.node_of(pair.second)]) {
        first = second = 1;
        pair_of_[pair.second] = &pair;
      }
    }
  }

  void number_variables() {
    std::vector<SquareForm::Variable>& variables = form_.variables;
    for (const Index index : order_) {
      starts_.resize(stage_of_[index] + 1, std::ssize(variables));
      for (Index unit = joint_.first_unit[index]; unit < joint_.first_unit[index + 1]; ++unit) {
        variable_of_[unit] = variable_of_[unit] > 0 ? std::ssize(variables) : 0;
        if (variable_of_[unit] > 0) {
          const Index base = pair_of_[unit] == nullptr ? 0 : variable_of_[pair_of_[unit]->first];
          variables.push_back({joint_.inputs() + unit, base});
        }
      }
    }
    starts_.push_back(std::ssize(variables));
    for (size_t stage = 0; stage + 1 < starts_.size(); ++stage) {
      if (const Index count = starts_[stage + 1] - starts_[stage]; count > 0) {
        form_.stages.push_back({starts_[stage], Matrix(count, 0)});
      }
    }
  }

  [[nodiscard]] bool is_too_large() const {
    const auto columns = static_cast<double>(dense());
    double entries = columns * columns;
    double work = entries * static_cast<double>(form_.variables.size()) / 2;
    for (const Index index : order_) {
      entries += static_cast<double>(joint_.nodes[index].size()) * columns;
      for (const GraphTerm& term : joint_.nodes[index].terms) {
        work += term.step.work() * static_cast<double>(width_before(stage_of_[index]));
      }
    }
    entries += static_cast<double>(joint_.nodes[output_].size() * joint_.first_value.back());
    return entries > kMostFormEntries || work > kMostFormWork;
  }

  void write_sources_of_inputs() {
    form_.stages[0].sources.col(0).setOnes();
    for (SquareForm::Stage& stage : std::span(form_.stages).subspan(1)) {
      stage.sources.resize(stage.count(), padded(stage.first));
    }
    Block& block = values_[0];
    block.rows.setZero(joint_.inputs(), width_before(0));
    block.rows.col(0) = form_.middle;
    for (Index variable = 1; variable < starts_[0]; ++variable) {
      const Index k = form_.variables[variable].name;
      block.rows(k, variable) = form_.halves[k];
    }
    block.errors = form_.share * (form_.middle.cwiseAbs() + form_.halves).array() + kUnderflow;
  }

  void leave_room(Block& block) const {
    for (Index j = 0; j < block.errors.size(); ++j) {
      block.errors[j] = with_room(block.errors[j], block.rows.row(j).lpNorm<1>());
    }
  }

  void sum_terms(Index index) {
    const GraphNode& node = joint_.nodes[index];
    Block& block = sums_[index];
    block.rows.setZero(node.size(), width_before(stage_of_[index]));
    block.rows.col(0) = node.bias;
    block.errors = form_.share * node.bias.cwiseAbs();
    for (const auto& [source, step] : node.terms) {
      const Block& given = values_[source];
      if (given.rows.cols() == block.rows.cols()) {
        step.apply<double>(block.rows, given.rows, true);
      } else {
        Matrix part(node.size(), given.rows.cols());
        step.apply<double>(part, given.rows, false);
        block.rows.leftCols(part.cols()) += part;
      }
      step.add_absolute(block.errors, given.errors);
    }
    leave_room(block);
  }

  /// Writes u as the variable's source, and returns a bound on its size by the ranges alone.
  double write_source(Index index, Index unit, double anchor, SquareForm::Variable& variable) {
    const Index entry = unit - joint_.first_unit[index];
    auto source = source_of(variable_of_[unit]);
    source = sums_[index].rows.row(entry);
    source[0] -= anchor;
    variable.error = sums_[index].errors[entry];
    Interval from{anchor, anchor};
    if (const UnitPair* pair = pair_of_[unit]) {
      const Index node = joint_.node_of(pair->first);
      source -= sums_[node].rows.row(pair->first - joint_.first_unit[node]);
      variable.error += sums_[node].errors[pair->first - joint_.first_unit[node]];
      from = ranges_.units[pair->first].range;
    }
    const Interval& range = ranges_.units[unit].range;
    return above(larger(range.high - from.low, from.high - range.low));
  }

  void define_variable(Index index, Index unit) {
    const Activation& activation = joint_.activation_of(unit);
    const Interval& range = ranges_.units[unit].range;
    SquareForm::Variable& variable = form_.variables[variable_of_[unit]];
    variable.kinked = is_homogeneous(activation);
    double anchor = 0;
    Interval at_anchor{0, 0};
    // Those of a kink need not rise.
    std::array<double, 2> slopes{};
    if (variable.kinked) {
      slopes = {activation.slopes().front(), activation.slopes().back()};
    } else if (const UnitPair* pair = pair_of_[unit]) {
      const auto [low, high] =
          hull(pair_slopes(joint_, ranges_, *pair, 0), pair_slopes(joint_, ranges_, *pair, 1));
      slopes = {low, high};
    } else {
      const double central = sums_[index].rows(unit - joint_.first_unit[index], 0);
      anchor = std::fmin(std::fmax(central, range.low), range.high);
      at_anchor = value_range(activation, {anchor, anchor});
      const auto [low, high] = secant_slopes(activation, {anchor, anchor}, range);
      slopes = {low, high};
    }
    const double by_ranges = write_source(index, unit, anchor, variable);
    auto source = source_of(variable_of_[unit]);
    const double length = source.lpNorm<1>();
    const double error = with_room(variable.error, length);
    const double size = larger(std::fmin(by_ranges, above(length + error)), error);
    variable.size = size < kUnproved ? std::ldexp(2.0, std::ilogb(size + kLeastVariableSize)) : NAN;
    source /= variable.size;
    variable.error = error / variable.size + kUnderflow;

    Piece& piece = pieces_[variable_of_[unit]];
    piece = {at_anchor.low, (slopes[1] / 2 + slopes[0] / 2) * variable.size,
             (slopes[1] / 2 - slopes[0] / 2) * variable.size};
    const double steepest = std::abs(slopes[0]) + std::abs(slopes[1]) + kUnderflow;
    piece.error =
        with_room(std::abs(piece.on_source) * variable.error + (at_anchor.high - at_anchor.low),
                  steepest * variable.size + std::abs(piece.constant));
  }

  void activate(Index index) {
    const GraphNode& node = joint_.nodes[index];
    Block& block = values_[index];
    if (!node.has_units()) {
      block = std::move(sums_[index]);
      return;
    }
    const Block& sums = sums_[index];
    block.rows.setZero(node.size(), width_before(stage_of_[index] + 1));
    block.errors.setZero(node.size());
    // Pays for the pass back, which has a sum at each node.
    const double back_share = form_.share * static_cast<double>(joint_.size());
    for (Index j = 0, unit = joint_.first_unit[index]; j < node.size(); ++j, ++unit) {
      auto row = block.rows.row(j).head(sums.rows.cols());
      if (variable_of_[unit] == 0) {
        const UnitBounds& bounds = ranges_.units[unit];
        row = bounds.lower.slope * sums.rows.row(j);
        row[0] += bounds.lower.offset;
        const double apart = (bounds.upper.offset - bounds.lower.offset) +
                             (bounds.upper.slope == bounds.lower.slope ? 0 : kUnproved);
        block.errors[j] = std::abs(bounds.lower.slope) * sums.errors[j] + std::abs(apart);
        continue;
      }
      define_variable(index, unit);
      for (Index each = variable_of_[unit]; each > 0; each = form_.variables[each].base) {
        const Piece& piece = pieces_[each];
        row += piece.on_source * source_of(each);
        row[0] += piece.constant;
        block.errors[j] +=
            piece.error + (each < dense() ? 0 : back_share * std::abs(piece.on_itself));
        if (each < dense()) {
          block.rows(j, each) = piece.on_itself;
        }
      }
    }
    leave_room(block);
  }

  void write_outputs() {
    const Block& sums = sums_[output_];
    const Index count = sums.rows.rows();
    form_.outputs.setZero(count, padded(std::ssize(form_.variables)));
    form_.outputs.leftCols(dense()) = sums.rows.leftCols(dense());
    std::vector<Matrix> adjoints(output_ + 1);
    adjoints[output_].setIdentity(count, count);
    for (Index place = std::ssize(order_) - 1; place >= 0; --place) {
      const Index index = order_[place];
      Matrix& adjoint = adjoints[index];
      const Index first = joint_.first_unit[index];
      const Index units = index == output_ ? 0 : joint_.first_unit[index + 1] - first;
      for (Index j = 0; j < smaller(units, adjoint.rows()); ++j) {
        for (Index each = variable_of_[first + j]; each >= dense();
             each = form_.variables[each].base) {
          form_.outputs.col(each) += pieces_[each].on_itself * adjoint.row(j).transpose();
        }
        adjoint.row(j) *= ranges_.units[first + j].lower.slope;
      }
      if (starts_[stage_of_[index]] <= dense() || adjoint.size() == 0) {
        continue;
      }
      for (const auto& [source, step] : joint_.nodes[index].terms) {
        const bool add = adjoints[source].size() > 0;
        adjoints[source].resize(step.cols(), count);
        step.apply_transposed<double>(adjoints[source], adjoint, add);
      }
    }
    // A coefficient that underflows on the way back is off by a fixed amount, times a value.
    const double lost = joint_.underflow * (1 + largest_entry(ranges_.absolute_sums));
    Block outputs{std::move(form_.outputs), sums.errors.array() + lost};
    leave_room(outputs);
    form_.outputs = std::move(outputs.rows);
    form_.output_errors = std::move(outputs.errors);
  }

  const ValueGraph& graph_;
  const GraphProblem& joint_;
  const Ranges& ranges_;
  Index output_;
  /// For each node, the most nodes with units on a path to it.
  std::vector<Index> stage_of_;
  /// The nodes that the outputs read, by stage.
  std::vector<Index> order_;
  /// For each stage, its first variable, and then their number.
  std::vector<Index> starts_;
  /// For each unit, or 0.
  std::vector<Index> variable_of_;
  /// For each unit, the pair in which it is the second.
  std::vector<const UnitPair*> pair_of_;
  std::vector<Piece> pieces_;
  std::vector<Block> sums_;
  std::vector<Block> values_;
  SquareForm form_;
};

}  // namespace

std::optional<SquareForm> SquareForm::make(const ValueProblem& problem, const Ranges& ranges,
                                           std::span<const Interval> box,
                                           std::span<const Index> named) {
  return SquareFolder(problem, ranges).fold(box, named);
}

}  // namespace kinkbound::proof
