#include "proof/graph/gain_table.hpp"

#include <numeric>
#include <stdexcept>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "kinkbound/gate.hpp"
#include "model/question.hpp"
#include "proof/arithmetic/interval_arithmetic.hpp"
#include "proof/couplings/tangent_graph.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostGains = Index{1} << 22;
/// Multiplications that the first ranges may take whatever the time.
constexpr double kUnhurriedGainWork = 2e7;

/// Through a tie an entry gains the middle of the slopes times its own, and at most their
/// half-width times the length of the whole run. Returns what is added beside the first.
Interval stray_in_tie(std::span<const Interval> run, Interval slopes) {
  Interval squares(0);
  for (const Interval& entry : run) {
    squares = squares + square(entry);
  }
  return (slopes - Interval(rough(slopes))) * hull(-sqrt(squares), sqrt(squares));
}

void pass_slopes(const GraphProblem& problem, const Ranges& ranges, Index index,
                 std::span<Interval> entries) {
  const Index first = problem.first_unit[index];
  auto tie = std::ranges::lower_bound(problem.ties, first, {}, &GraphProblem::Tie::first);
  for (Index j = 0; j < std::ssize(entries);) {
    const Interval slopes = ranges.units[first + j].slopes;
    if (tie == problem.ties.end() || tie->first != first + j) {
      entries[j] = entries[j] * slopes;
      ++j;
      continue;
    }
    const std::span<Interval> run = entries.subspan(j, tie++->size);
    const Interval stray = stray_in_tie(run, slopes);
    for (Interval& entry : run) {
      entry = rough(slopes) * entry + stray;
    }
    j += std::ssize(run);
  }
}

/// The slopes of some outputs in all entries of all nodes, by the chain rule from the last node
/// back. For several, each interval holds the slopes of them all.
std::vector<Interval> slopes_of_outputs(const GraphProblem& problem, const Ranges& ranges,
                                        std::span<const Index> outputs) {
  std::vector<Interval> slopes(problem.first_value.back(), {0, 0});
  for (const Index output : outputs) {
    slopes[problem.first_value[problem.size() - 1] + output] = {outputs.size() > 1 ? 0.0 : 1.0, 1};
  }
  for (Index index = problem.size() - 1; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    if (node.has_units()) {
      pass_slopes(problem, ranges, index,
                  std::span(slopes).subspan(problem.first_value[index], node.size()));
    }
    for (Index row = 0; row < node.size(); ++row) {
      const Interval slope = slopes[problem.first_value[index] + row];
      if (slope.low == 0 && slope.high == 0) {
        continue;
      }
      for (const GraphTerm& term : node.terms) {
        Interval* sums = &slopes[problem.first_value[term.source]];
        term.step.for_each_in_row(
            row, [&](Index column, double weight) { add_multiple(sums[column], weight, slope); });
      }
    }
  }
  return slopes;
}

double weights_read(const GraphProblem& problem) {
  double work = 0;
  for (const GraphNode& node : problem.nodes) {
    for (const GraphTerm& term : node.terms) {
      work += term.step.work();
    }
  }
  return work;
}

Question domain_alone(const Question& question) {
  Question plain;
  plain.domain = question.domain;
  return plain;
}

}  // namespace

GainTable::GainTable(const Graph& graph, const Question& question, std::function<bool()> stop)
    : graph_(graph),
      question_(checked_question(graph.inputs(), graph.outputs(), question)),
      stop_(std::move(stop)) {
  const Domain& domain = question_.domain;
  require(domain.kind() != Domain::Kind::sphere,
          "no input can change alone on the sphere: give a ball as `domain`");
  require(!question_.margin, "gains are those of single outputs, and not of a margin");
  require(graph.inputs() <= kMostGains / graph.outputs(),
          "the network has {} x {} gains, over the limit of {}", graph.outputs(), graph.inputs(),
          kMostGains);
  question_.norm = Norm::l2;
  question_.output_norm.reset();
  GraphProblem problem(graph, domain_alone(question_));
  if (weights_read(problem) * static_cast<double>(graph.outputs()) > kUnhurriedGainWork) {
    problem.stop = stop_;
  }
  const Ranges& ranges = ranges_.emplace(problem).ranges();
  unstable_units_ = std::ranges::count_if(ranges.units, std::not_fn(&UnitBounds::stable));
  std::optional<TangentGraph> tangents;
  if (problem.general) {
    tangents = tangent_graph(problem, ranges, problem.size() - 1, problem.slices, Forms::by_size);
    why_unbounded_ = why_unbounded(problem, ranges);
  }
  least_ = most_ = Matrix::Zero(graph.outputs(), graph.inputs());
  const auto set_rows = [&](std::span<const Index> outputs) {
    const std::vector<Interval> slopes =
        tangents          ? slopes_of_outputs(tangents->problem, tangents->ranges, outputs)
        : problem.general ? std::vector<Interval>(problem.inputs(), kWholeLine)
                          : slopes_of_outputs(problem, ranges, outputs);
    for (const Index i : outputs) {
      for (Index j = 0, free = 0; j < graph.inputs(); ++j) {
        if (domain.kind() != Domain::Kind::box || domain.lower()[j] < domain.upper()[j]) {
          least_(i, j) = slopes[free].low;
          most_(i, j) = slopes[free++].high;
        }
      }
    }
  };
  // An output that was asked for goes first.
  std::vector<Index> order(graph.outputs());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[0], order[question_.output.value_or(0)]);
  std::vector<char> done(graph.outputs());
  parallel_turns(graph.outputs(), problem.stop, [&](Index k, Index /*worker*/) {
    set_rows({&order[k], 1});
    done[order[k]] = 1;
  });
  std::erase_if(order, [&](Index i) { return done[i] != 0; });
  if (!order.empty()) {
    set_rows(order);
  }
}

Gains GainTable::scaled() const {
  const auto require_finite = [&](const Matrix& least, const Matrix& most) {
    require(least.allFinite() && most.allFinite(), "{}", why_unbounded_);
  };
  require_finite(least_, most_);
  if (!(least_.array() <= most_.array()).all()) {
    throw std::logic_error("the bounds on a gain have crossed");
  }
  // Adding 0 turns -0 into 0.
  Gains gains{question_, least_.array() + 0.0, most_.array() + 0.0};
  const Vector& in = question_.input_scale;
  const Vector& out = question_.output_scale;
  for (Index i = 0; i < least_.rows() && in.size() + out.size() > 0; ++i) {
    for (Index j = 0; j < least_.cols(); ++j) {
      const Rational factor =
          Rational(in.size() > 0 ? in[j] : 1) / Rational(out.size() > 0 ? out[i] : 1);
      gains.least(i, j) = round_down(Rational(least_(i, j)) * factor);
      gains.most(i, j) = round_up(Rational(most_(i, j)) * factor);
    }
  }
  require_finite(gains.least, gains.most);
  return gains;
}

Graph GainTable::shifted(const Question& part, double shift) const {
  if (shift == 0) {
    return graph_;
  }
  const Question checked = checked_question(graph_.inputs(), graph_.outputs(), part);
  if (!checked.output || (checked.inputs.size() != 1 && graph_.inputs() != 1)) {
    throw CertificateRejected("a shifted part of the certificate is not about one gain");
  }
  SparseRows<double> rows;
  rows.reset(graph_.inputs());
  for (Index i = 0; i < graph_.outputs(); ++i) {
    if (i == checked.output) {
      rows.add(checked.inputs.empty() ? 0 : checked.inputs[0], shift);
    }
    rows.end_row();
  }
  GraphBuilder builder(graph_.inputs());
  const GraphBuilder::Value outputs = append_graph(builder, GraphBuilder::input(), graph_);
  const GraphBuilder::Value added =
      builder.apply(GraphBuilder::input(), LinearOperator::sparse(std::move(rows)));
  return builder.finish(builder.add(outputs, added));
}

template <typename Visit>
void GainTable::for_each_entry(const Question& part, const Visit& visit) const {
  const Index columns = part.inputs.empty() ? least_.cols() : std::ssize(part.inputs);
  for (Index i = part.output.value_or(0); i <= part.output.value_or(least_.rows() - 1); ++i) {
    for (Index k = 0; k < columns; ++k) {
      visit(i, part.inputs.empty() ? k : part.inputs[k]);
    }
  }
}

bool GainTable::intersect(Index output, Index input, Interval slopes) {
  double& least = least_(output, input);
  double& most = most_(output, input);
  const bool narrows = slopes.low > least || slopes.high < most;
  least = std::fmax(least, slopes.low);
  most = std::fmin(most, slopes.high);
  return narrows;
}

// No entry of a vector is larger than any of its norms, so the outputs may have any.
bool GainTable::narrow(const Question& part, double shift, const Bracket& bracket) {
  Question expected = domain_alone(question_);
  expected.output = part.output;
  expected.inputs = part.inputs;
  expected.output_norm = part.output_norm;
  require_same_question(graph_, part, expected);
  if (!std::isfinite(bracket.upper())) {
    return false;
  }
  const Interval slopes{round_down(-Rational(bracket.upper()) - Rational(shift)),
                        round_up(Rational(bracket.upper()) - Rational(shift))};
  bool narrowed = false;
  for_each_entry(part, [&](Index i, Index j) { narrowed |= intersect(i, j, slopes); });
  return narrowed;
}

GainTable* GainTable::core() {
  if (!core_sought_) {
    core_sought_ = true;
    core_ = gain_core(graph_, question_.domain);
    if (core_) {
      Question question;
      question.domain = core_->domain;
      core_table_ = std::make_unique<GainTable>(core_->graph, question, stop_);
    }
  }
  return core_table_.get();
}

Interval GainTable::slopes_of_ends(Index output, Index input) const {
  return core_ ? interval_product(core_->output_slopes[output], core_->input_slopes[input])
               : kWholeLine;
}

double GainTable::sign_of_ends(Index output, Index input) const {
  const Interval slopes = slopes_of_ends(output, input);
  return (slopes.low >= 0 ? 1 : 0) - (slopes.high <= 0 ? 1 : 0);
}

bool GainTable::narrow_core(const Question& part, double shift, const Bracket& bracket) {
  bool narrowed = core_table_->narrow(part, shift, bracket);
  const Domain& domain = question_.domain;
  for_each_entry(part, [&](Index i, Index j) {
    // An input that the box fixes keeps the range [0, 0], although the core's domain frees it.
    if (domain.kind() != Domain::Kind::box || domain.lower()[j] < domain.upper()[j]) {
      const Interval inner{core_table_->least_(i, j), core_table_->most_(i, j)};
      narrowed |= intersect(i, j, interval_product(slopes_of_ends(i, j), inner));
    }
  });
  return narrowed;
}

}  // namespace kinkbound::proof
