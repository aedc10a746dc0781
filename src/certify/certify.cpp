// Which methods take their turns on a network, and in what order.
#include "kinkbound/certify.hpp"

#include <algorithm>

#include "certify/cells/method.hpp"
#include "certify/couplings/method.hpp"
#include "certify/graph/cost.hpp"
#include "certify/graph/method.hpp"
#include "certify/ridge/method.hpp"
#include "certify/run.hpp"
#include "certify/two_layer_plan.hpp"
#include "model/question.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound {
namespace {

using Turn = CertifyRun::Turn;

/// When cells take their turn.
enum class CellTurn {
  never,
  first,
  /// They have hundreds of vertices, and the other method may well close the gap at once.
  soon,
  /// If the other method is left with no split.
  last,
};

CellTurn turn_of_cells(const Question& checked, Index inputs, bool ridges, bool quick) {
  constexpr Index kMostInputsBesideRidges = 5;
  constexpr Index kMostInputsOfSmallCells = 6;
  const Index free = free_inputs(checked.domain, inputs);
  if (quick || checked.domain.kind() == Domain::Kind::sphere || free > proof::kMostCellInputs) {
    return CellTurn::never;
  }
  if (ridges) {
    return free <= kMostInputsBesideRidges ? CellTurn::soon : CellTurn::last;
  }
  if (free <= kMostInputsOfSmallCells) {
    return CellTurn::first;
  }
  return checked.domain.kind() == Domain::Kind::ball ? CellTurn::last : CellTurn::soon;
}

/// Narrows the bracket by `other`, and by cells when it is their turn.
void narrow_beside_cells(CertifyRun& run, Turn* other, const Graph& graph, CellTurn turn) {
  constexpr std::int64_t kNodesBeforeCells = 64;
  if (turn != CellTurn::never) {
    run.narrow(other,
               [&] { return turn == CellTurn::soon && other->nodes() >= kNodesBeforeCells; });
    if (!run.over() && !run.is_tight()) {
      run.narrow(run.start<CellMethod>(graph));
    }
  }
  run.narrow(other);
}

// Cells close most gaps in one dive. If they do not, the graph's own root has a tighter first bound
// and a better witness search. Its tree is for what cells leave open.
void certify_graph(CertifyRun& run, const Graph& graph, CellTurn turn) {
  constexpr double kCheapPass = 1e6;
  const bool cheap = pass_work(graph.nodes()) < kCheapPass;
  Turn* whole = nullptr;
  if (turn == CellTurn::first || (turn == CellTurn::soon && !cheap)) {
    turn = CellTurn::never;
    if (Turn* cells = run.start<CellMethod>(graph)) {
      run.narrow(cells, [&] { return !cells->method->dives(); });
      whole =
          cheap && !run.is_tight() ? run.start<GraphMethod>(graph, /*even_late=*/true) : nullptr;
      run.narrow(cells);
      if (run.is_tight()) {
        return;
      }
    }
  }
  narrow_beside_cells(run, whole != nullptr ? whole : run.start<GraphMethod>(graph), graph, turn);
}

void certify_ridges(CertifyRun& run, const Graph& graph, TwoLayerPlan plan, CellTurn turn) {
  constexpr std::int64_t kNodesBeforeTaylorBounds = 2000;
  if (plan == TwoLayerPlan::graph_root_then_ridges) {
    run.start<GraphMethod>(graph);
  }
  Turn* ridges = run.start<RidgeMethod>(*graph.two_layer());
  if (plan == TwoLayerPlan::ridges_then_graph) {
    run.narrow(ridges, [&] { return ridges->nodes() >= kNodesBeforeTaylorBounds; });
    run.narrow(run.start<GraphMethod>(graph));
  } else {
    narrow_beside_cells(run, ridges, graph, turn);
  }
}

}  // namespace

CertifyResult certify(const Graph& graph, const CertifyOptions& options) {
  CertifyRun run(options);
  const Question question = checked_question(graph.inputs(), graph.outputs(), options.question);
  const Network* network = graph.two_layer();
  const TwoLayerPlan plan =
      network != nullptr ? plan_for(*network, question, options.quick) : TwoLayerPlan::graph;
  const CellTurn turn =
      turn_of_cells(question, graph.inputs(), plan != TwoLayerPlan::graph, options.quick);
  if (first_general_node(graph.nodes()) != nullptr) {
    run.narrow(run.start<GeneralMethod>(graph));
  } else if (plan == TwoLayerPlan::graph) {
    certify_graph(run, graph, turn);
  } else {
    certify_ridges(run, graph, plan, turn);
  }
  CertifyResult result = run.result();
  if (network != nullptr && result.method != BoundMethod::two_layer && is_plain(question) &&
      std::ranges::all_of(network->activations, &Activation::is_piecewise_linear)) {
    result.kinks = kink_form(*network, question).kink_count();
  }
  return result;
}

}  // namespace kinkbound
