#include "lower/batch.hpp"

#include <algorithm>
#include <array>

#include "base/overloaded.hpp"
#include "base/random.hpp"
#include "base/require.hpp"
#include "lower/algebra.hpp"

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

template <typename Iterator>
bool repeats_in(Iterator begin, Index count, Index copies) {
  return count % copies == 0 && std::equal(begin + count / copies, begin + count, begin);
}

// A batch of images is read as one convolution with that many times the groups.
std::optional<LinearOperator> one_row_convolution(const LinearOperator& step, Index copies) {
  Convolution shape = step.shape();
  if (shape.groups % copies != 0 ||
      !repeats_in(step.weight().data(), step.weight().size(), copies)) {
    return std::nullopt;
  }
  shape.groups /= copies;
  shape.in_channels /= copies;
  shape.out_channels /= copies;
  Matrix kernel = step.weight().topRows(shape.out_channels);
  return step.kind() == LinearOperator::Kind::convolution
             ? convolution_or_dense(LinearOperator::convolution(shape, std::move(kernel)))
             : LinearOperator::transposed_convolution(shape, std::move(kernel));
}

std::optional<LinearOperator> one_row_step(const LinearOperator& step, Index copies) {
  if (step.is_convolution()) {
    return one_row_convolution(step, copies);
  }
  const Index rows = step.rows() / copies;
  const Index cols = step.cols() / copies;
  if (step.kind() == LinearOperator::Kind::identity) {
    return LinearOperator::identity(rows);
  }
  const auto entries = [&](Index copy, Index row) {
    std::vector<std::pair<Index, double>> found;
    step.for_each_in_row(copy * rows + row, [&](Index column, double value) {
      if (value != 0) {
        found.emplace_back(column - copy * cols, value);
      }
    });
    return found;
  };
  SparseRows<double> block;
  block.reset(cols);
  for (Index row = 0; row < rows; ++row) {
    // An entry outside the first block would have to repeat past the last column.
    const auto first = entries(0, row);
    for (Index copy = 1; copy < copies; ++copy) {
      if (entries(copy, row) != first) {
        return std::nullopt;
      }
    }
    for (const auto& [column, value] : first) {
      block.add(column, value);
    }
    block.end_row();
  }
  return sparse_or_dense(LinearOperator::sparse(std::move(block)));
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

bool keep_one_row(std::vector<GraphNode>& nodes, Index copies, Notes& notes) {
  if (copies <= 1) {
    return false;
  }
  std::vector<GraphNode> row = nodes;
  for (GraphNode& node : row) {
    if (node.coupling()) {
      return false;
    }
    std::vector<Activation> activations = node.activations();
    const Index count = std::ssize(activations);
    if (!repeats_in(node.bias.data(), node.size(), copies) ||
        (count > 1 && !repeats_in(activations.begin(), count, copies))) {
      return false;
    }
    // Certificates name a bias of -0 as 0.
    node.bias = Vector(node.bias.head(node.size() / copies).array() + 0.0);
    activations.resize(count > 1 ? node.size() : count);
    node.rule = std::move(activations);
    for (GraphTerm& term : node.terms) {
      std::optional<LinearOperator> step = one_row_step(term.step, copies);
      if (!step) {
        return false;
      }
      term.step = std::move(*step);
    }
  }
  nodes = std::move(row);
  note_fixed_batch(copies, notes);
  return true;
}

void note_fixed_batch(Index copies, Notes& notes) {
  notes.assume(fmt::format("the first axis is a batch of {}: this is one row's network", copies));
}

}  // namespace kinkbound::io::shaped
