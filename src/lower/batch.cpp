#include "lower/batch.hpp"

#include <algorithm>
#include <array>

#include "base/overloaded.hpp"
#include "base/random.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::shaped {
namespace {

/// Passes marks from a coupling's pre-activation to its values.
Vector through(const Coupling& coupling, const Vector& marks) {
  Vector reached = Vector::Zero(marks.size());
  const auto by_runs = [&](Index group, bool reduces) {
    for (Index first = 0; first < marks.size(); first += group) {
      reached.segment(reduces ? first / group : first, reduces ? 1 : group)
          .setConstant(marks.segment(first, group).sum());
    }
  };
  std::visit(Overloaded{[&](const Products& rule) {
                          for (const auto& [output, left, right] : rule.terms) {
                            reached[output] += marks[left] + marks[right];
                          }
                        },
                        [&](const Normalisation& rule) { by_runs(rule.group, false); },
                        [&](const Softmax& rule) { by_runs(rule.group, false); },
                        [&](const Length& rule) { by_runs(rule.group, true); },
                        [&](const LogSumExp& rule) { by_runs(rule.group, true); },
                        [&](const LstmOutput& /*rule*/) {
                          reached.head(marks.size() / 5) =
                              marks.reshaped(marks.size() / 5, 5).rowwise().sum();
                        }},
             coupling.rule);
  return reached;
}

/// 1 for each output that a path of nonzero weights leads to from an input that is marked so.
Vector reached_outputs(const Graph& graph, Vector marked) {
  std::vector<Vector> reached = {std::move(marked)};
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    Vector sum = Vector::Zero(node.size());
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sum, reached[source]);
    }
    if (node.coupling()) {
      sum = through(*node.coupling(), sum);
    }
    reached.emplace_back((sum.array() > 0).cast<double>());
  }
  return reached.back();
}

/// The outputs are sorted, since the rows need not be the first axis of the output.
bool agrees_at(const Graph& single, const Graph& whole, const Matrix& points) {
  Matrix expected = evaluate(single, points);
  Matrix found = evaluate(whole, Eigen::Map<const Matrix>(points.data(), 1, points.size()));
  if (!expected.allFinite() || !found.allFinite()) {
    return true;
  }
  std::sort(expected.data(), expected.data() + expected.size());
  std::sort(found.data(), found.data() + found.size());
  found.resize(expected.rows(), expected.cols());
  return (expected - found).cwiseAbs().maxCoeff() <= 1e-9 * expected.cwiseAbs().maxCoeff();
}

/// Where the entries that are 1 start and end.
std::pair<Index, Index> marked_span(const Vector& marks) {
  const std::span entries(marks.data(), marks.size());
  return {std::ranges::find(entries, 1) - entries.begin(),
          entries.rend() - std::find(entries.rbegin(), entries.rend(), 1)};
}

}  // namespace

bool acts_row_by_row(const Graph& single, const Graph& whole) {
  const Index rows = whole.inputs() / single.inputs();
  if (whole.inputs() != rows * single.inputs() || whole.outputs() != rows * single.outputs()) {
    return false;
  }
  Vector first_row = Vector::Zero(whole.inputs());
  first_row.head(single.inputs()).setOnes();
  const Vector own = reached_outputs(whole, first_row);
  const Vector others = reached_outputs(whole, 1 - first_row.array());
  const bool comes_first = marked_span(own).first <= marked_span(others).first &&
                           marked_span(own).second <= marked_span(others).second;
  if (own.dot(others) > 0 || (rows > 1 && !comes_first)) {
    return false;
  }
  // The rows are apart, but the length of the axis may still be a number in the graph.
  Random random(0);
  Matrix points(rows, single.inputs());
  return std::ranges::all_of(std::array{0.1, 1.0, 100.0}, [&](double scale) {
    random.fill_normal(points);
    return agrees_at(single, whole, scale * points);
  });
}

}  // namespace kinkbound::io::shaped
