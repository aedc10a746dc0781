#include "io/shaped/batch.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::shaped {
namespace {

/// 1 for each output that a path of nonzero weights leads to from an input that is marked so.
Vector reached_outputs(const Graph& graph, Vector marked) {
  std::vector<Vector> reached = {std::move(marked)};
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    Vector sum = Vector::Zero(node.size());
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sum, reached[source]);
    }
    reached.emplace_back((sum.array() > 0).cast<double>());
  }
  return reached.back();
}

/// Whether `found` lists a run of each row of `expected` by turns.
bool interleaves(const Matrix& found, const Matrix& expected, Index run) {
  const double allowed = 1e-9 * expected.cwiseAbs().maxCoeff();
  for (Index i = 0; i < found.size(); ++i) {
    const Index column = i / run / expected.rows() * run + i % run;
    if (std::abs(found(0, i) - expected(i / run % expected.rows(), column)) > allowed) {
      return false;
    }
  }
  return true;
}

bool agrees_at(const Graph& single, const Graph& whole, const Matrix& points) {
  const Matrix expected = evaluate(single, points);
  const Matrix found = evaluate(whole, Eigen::Map<const Matrix>(points.data(), 1, points.size()));
  bool agrees = !expected.allFinite() || !found.allFinite();
  for (Index run = single.outputs(); run > 0 && !agrees; --run) {
    agrees = single.outputs() % run == 0 && interleaves(found, expected, run);
  }
  return agrees;
}

}  // namespace

bool acts_row_by_row(const Graph& single, const Graph& whole) {
  const Index rows = whole.inputs() / single.inputs();
  if (whole.inputs() != rows * single.inputs() || whole.outputs() != rows * single.outputs()) {
    return false;
  }
  Vector first_row = Vector::Zero(whole.inputs());
  first_row.head(single.inputs()).setOnes();
  if (reached_outputs(whole, first_row).dot(reached_outputs(whole, 1 - first_row.array())) > 0) {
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
