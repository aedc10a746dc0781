#include "proof/graph/coefficient_blocks.hpp"

#include <numeric>

namespace kinkbound::proof {
namespace {

/// Beyond this many weights in all, no step is copied.
constexpr double kMostCutWeights = 0x1p23;
/// Copying a weight costs as much as multiplying it by this many columns.
constexpr Index kColumnsPerCopy = 4;

bool is_dense_term(const GraphTerm& term) {
  return term.step.kind() == LinearOperator::Kind::dense;
}

}  // namespace

CoefficientBlocks::CoefficientBlocks(const GraphProblem& problem)
    : problem_(problem), blocks_(problem.size()) {
  double weights = 0;
  for (Index index = 0; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    Block& block = blocks_[index];
    block.entries.resize(node.size());
    std::iota(block.entries.begin(), block.entries.end(), 0);
    block.steps.resize(node.terms.size());
    block.may_shrink = node.rule.units() != nullptr;
    for (const GraphTerm& term : node.terms) {
      weights += is_dense_term(term) ? term.step.work() : 0;
      if (!is_dense_term(term) || weights > kMostCutWeights) {
        block.may_shrink = blocks_[term.source].may_shrink = false;
      }
    }
  }
}

void CoefficientBlocks::start(Index width) {
  width_ = width;
  for (Block& block : blocks_) {
    block.reached = false;
  }
}

void CoefficientBlocks::adopt_entries(Index node, Index count) {
  if ((std::ssize(kept_) - count) * width_ < kColumnsPerCopy * count) {
    std::iota(kept_.begin(), kept_.end(), 0);
  } else {
    kept_.resize(count);
  }
  if (Block& block = blocks_[node]; kept_ != block.entries) {
    block.entries = kept_;
    ++block.edits;
  }
}

View<double> CoefficientBlocks::view(Index node) {
  const Index rows = std::ssize(entries(node));
  return {blocks_[node].numbers.reserve(rows * width_), rows, width_, width_};
}

CoefficientRows CoefficientBlocks::reach(Index node) {
  const View<double> rows = view(node);
  if (!std::exchange(blocks_[node].reached, true)) {
    std::fill_n(rows.data, rows.rows * width_, 0.0);
  }
  return {rows.data, entries(node)};
}

double* CoefficientBlocks::row(Index node, Index entry) {
  const auto [rows, listed] = reach(node);
  const bool whole = std::ssize(listed) == problem_.nodes[node].size();
  return rows + width_ * (whole ? entry : std::ranges::lower_bound(listed, entry) - listed.begin());
}

void CoefficientBlocks::apply(Index node, size_t term, bool transposed) {
  const auto& [source, step] = problem_.nodes[node].terms[term];
  const View<double> out = view(transposed ? source : node);
  const View<double> given = view(transposed ? node : source);
  const View<const double> in(given.data, given.rows, width_, width_);
  const bool add = std::exchange(blocks_[transposed ? source : node].reached, true);
  const Index rows = std::ssize(entries(node));
  const Index cols = std::ssize(entries(source));
  if (rows == step.rows() && cols == step.cols()) {
    transposed ? step.apply_transposed(out, in, add) : step.apply(out, in, add);
    return;
  }
  CutStep& cut = blocks_[node].steps[term];
  const std::pair edits(blocks_[node].edits, blocks_[source].edits);
  if (std::exchange(cut.edits, edits) != edits) {
    cut.weights.resize(rows * cols);
    double* copy = cut.weights.data();
    for (const Index j : entries(node)) {
      const double* weights = step.weight().data() + j * step.cols();
      copy = cols == step.cols() ? std::copy_n(weights, cols, copy)
                                 : std::ranges::transform(entries(source), copy, [=](Index k) {
                                     return weights[k];
                                   }).out;
    }
  }
  const View<const double> matrix(cut.weights.data(), rows, cols, cols);
  if (rows > 0 && cols > 0) {
    narrow_multiply(out, transposed ? matrix.t() : matrix, in, add);
  } else if (!add) {
    std::fill_n(out.data, out.rows * width_, 0.0);
  }
}

void CoefficientBlocks::pull_back(Index node) {
  for (size_t term = 0; term < problem_.nodes[node].terms.size(); ++term) {
    apply(node, term, true);
  }
}

void CoefficientBlocks::pull_back(Index node, Index entry, Index column, double weight) {
  for (const GraphTerm& term : problem_.nodes[node].terms) {
    const auto [rows, listed] = reach(term.source);
    double* target = rows + column;
    const Index width = width_;
    if (is_dense_term(term)) {
      const double* weights = term.step.weight().data() + entry * term.step.cols();
      for (const Index k : listed) {
        *target += weight * weights[k];
        target += width;
      }
    } else {
      term.step.for_each_in_row(
          entry, [&](Index k, double factor) { target[k * width] += weight * factor; });
    }
  }
}

void CoefficientBlocks::push_forward(Index node) {
  double* row = view(node).data;
  for (const Index j : entries(node)) {
    row = std::fill_n(row, width_, problem_.nodes[node].bias[j]);
  }
  blocks_[node].reached = true;
  for (size_t term = 0; term < problem_.nodes[node].terms.size(); ++term) {
    apply(node, term, false);
  }
}

}  // namespace kinkbound::proof
