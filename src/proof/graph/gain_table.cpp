#include "proof/graph/gain_table.hpp"

#include "base/require.hpp"
#include "kinkbound/gate.hpp"
#include "model/question.hpp"
#include "proof/graph/region.hpp"
#include "proof/region_checker.hpp"
#include "proof/rounding.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostGains = Index{1} << 22;

// These round outwards but never across 0, so that monotone networks are proved monotone.
double signed_product_above(double a, double b) {
  if (a == 0 || b == 0) {
    return 0;
  }
  return (a > 0) == (b > 0) ? above(a * b) : std::min(above(a * b), 0.0);
}

double signed_sum_above(double a, double b) {
  const double sum = a + b;
  if (a == 0 || b == 0) {
    return sum;
  }
  return sum > 0 ? above(sum) : std::min(above(sum), 0.0);
}

Interval interval_product(Interval a, Interval b) {
  const auto largest = [&](double first, double second) {
    return std::max({signed_product_above(first, b.low), signed_product_above(first, b.high),
                     signed_product_above(second, b.low), signed_product_above(second, b.high)});
  };
  return {-largest(-a.low, -a.high), largest(a.low, a.high)};
}

void add_multiple(Interval& sum, double factor, Interval term) {
  sum = {
      -signed_sum_above(-sum.low, signed_product_above(-factor, factor > 0 ? term.low : term.high)),
      signed_sum_above(sum.high, signed_product_above(factor, factor > 0 ? term.high : term.low))};
}

/// The slopes of one output in all entries of all nodes, by the chain rule from the last node back.
std::vector<Interval> slopes_of_output(const GraphProblem& problem, const Ranges& ranges,
                                       Index output) {
  std::vector<Interval> slopes(problem.first_value.back(), {0, 0});
  slopes[problem.first_value[problem.size() - 1] + output] = {1, 1};
  for (Index index = problem.size() - 1; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    for (Index row = 0; row < node.size(); ++row) {
      Interval slope = slopes[problem.first_value[index] + row];
      if (node.has_units()) {
        slope = interval_product(slope, ranges.units[problem.first_unit[index] + row].slopes);
      }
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

Question domain_alone(const Question& question) {
  Question plain;
  plain.domain = question.domain;
  return plain;
}

}  // namespace

GainTable::GainTable(const Graph& graph, const Question& question,
                     const std::function<bool()>& stop)
    : graph_(graph), question_(checked_question(graph.inputs(), graph.outputs(), question)) {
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
  problem.stop = stop;
  const Ranges ranges = GraphRegion(problem, kSafetyFactorWhenFinding).ranges();
  least_ = most_ = Matrix::Zero(graph.outputs(), graph.inputs());
  for (Index i = 0; i < graph.outputs(); ++i) {
    if (stop()) {
      throw Interrupted();
    }
    const std::vector<Interval> slopes = slopes_of_output(problem, ranges, i);
    for (Index j = 0, free = 0; j < graph.inputs(); ++j) {
      if (domain.kind() != Domain::Kind::box || domain.lower()[j] < domain.upper()[j]) {
        least_(i, j) = slopes[free].low;
        most_(i, j) = slopes[free++].high;
      }
    }
  }
}

Gains GainTable::scaled() const {
  require(least_.allFinite() && most_.allFinite(),
          "the gains' bounds are beyond the range of float64");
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

bool GainTable::narrow(const Question& part, double shift, const Bracket& bracket) {
  Question expected = domain_alone(question_);
  expected.output = part.output;
  expected.inputs = part.inputs;
  require_same_question(graph_, part, expected);
  const double low = round_down(-Rational(bracket.upper()) - Rational(shift));
  const double high = round_up(Rational(bracket.upper()) - Rational(shift));
  bool narrowed = false;
  const Index columns = part.inputs.empty() ? least_.cols() : std::ssize(part.inputs);
  for (Index i = part.output.value_or(0); i <= part.output.value_or(least_.rows() - 1); ++i) {
    for (Index k = 0; k < columns; ++k) {
      const Index j = part.inputs.empty() ? k : part.inputs[k];
      narrowed = narrowed || low > least_(i, j) || high < most_(i, j);
      least_(i, j) = std::max(least_(i, j), low);
      most_(i, j) = std::min(most_(i, j), high);
    }
  }
  return narrowed;
}

}  // namespace kinkbound::proof
