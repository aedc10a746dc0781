#include "kinkbound/certify.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "certify/branch_and_bound.hpp"
#include "certify/graph/method.hpp"
#include "certify/ridge/method.hpp"
#include "certify/two_layer_plan.hpp"
#include "model/question.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound {
namespace {

const CertifyOptions& validated(const CertifyOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  require(options.memory_limit > 0, "memory_limit is {}, but must be positive",
          options.memory_limit);
  require(!options.at_most || (*options.at_most >= 0 && std::isfinite(*options.at_most)),
          "at_most is {}, but must be finite and 0 or more", options.at_most.value_or(0));
  return options;
}

std::optional<Status> finished(const Bracket& bracket, const CertifyOptions& options) {
  if (options.at_most) {
    const bool decided = bracket.upper() <= *options.at_most || bracket.lower() > *options.at_most;
    return decided ? std::optional(Status::decided) : std::nullopt;
  }
  const bool closed = bracket.upper() <= bracket.lower() * (1 + options.gap);
  return closed ? std::optional(Status::closed) : std::nullopt;
}

/// One run of `certify`, in which one method or two take their turns. They share their witnesses,
/// and the one with the least upper end answers.
class Run {
 public:
  explicit Run(const CertifyOptions& options)
      : options_(validated(options)), budget_(options.run.threads), monitor_(options.run) {}

  template <typename Kind, typename Model>
  void take_turn(const Model& model, std::int64_t most_nodes = kNoNodeLimit) {
    if (best_ && (finished(best_->checker().bracket(), options_) || must_stop())) {
      return;
    }
    std::unique_ptr<Method> method = std::make_unique<Kind>(model, options_);
    proof::Checker& checker = method->checker();
    checker.stop_when([&] { return monitor_.stopped(); });
    narrow_bracket(*method, most_nodes);
    if (best_ && checker.bracket().upper() > best_->checker().bracket().upper()) {
      best_->checker().offer_witness(method->witness_search().pair());
    } else {
      best_ = std::move(method);
    }
  }

  CertifyResult result() {
    proof::Checker& checker = best_->checker();
    const Bracket bracket = checker.bracket();
    const Status open = monitor_.stopped() ? Status::interrupted : status_;
    CertifyResult result{.bracket = bracket,
                         .status = finished(bracket, options_).value_or(open),
                         .kinks = std::nullopt,
                         .norm_product = 0,
                         .nodes = nodes_,
                         .seconds = 0,
                         .certificate = options_.certificate ? checker.certificate() : ""};
    if (options_.at_most && bracket.upper() <= *options_.at_most) {
      result.verdict = Verdict::proved;
    } else if (options_.at_most) {
      result.verdict = bracket.lower() > *options_.at_most ? Verdict::refuted : Verdict::undecided;
    }
    best_->describe(result);
    result.seconds = monitor_.seconds();
    return result;
  }

 private:
  static constexpr std::int64_t kNoNodeLimit = std::numeric_limits<std::int64_t>::max();

  bool must_stop() {
    monitor_.report([&] { return fmt::format("the first bracket, {:.1f} s", monitor_.seconds()); });
    const bool late = !options_.quick && monitor_.seconds() >= options_.time_limit;
    status_ = late ? Status::time_limit : status_;
    return monitor_.stopped() || late;
  }

  void narrow_bracket(Method& method, std::int64_t most_nodes) {
    const auto stop = [&] { return must_stop(); };
    std::vector<OpenNode> roots = method.bound_roots(stop);
    if (best_) {
      method.checker().offer_witness(best_->witness_search().pair());
    }
    Incumbent incumbent(method.checker(), method.witness_search(), options_);
    incumbent.explore(roots[0].bound, stop);
    ++nodes_;
    status_ = options_.quick ? Status::quick : Status::stalled;
    if (options_.quick || monitor_.stopped() || finished(method.checker().bracket(), options_)) {
      return;
    }
    if (method.can_branch()) {
      BranchAndBound search(method, incumbent, options_, monitor_, std::move(roots));
      status_ = search.run(most_nodes);
      nodes_ += search.nodes();
      return;
    }
    for (bool rising = true; rising && !must_stop();) {
      rising = incumbent.explore(roots[0].bound, stop);
    }
  }

  const CertifyOptions& options_;
  ThreadBudget budget_;
  RunMonitor monitor_;
  std::unique_ptr<Method> best_;
  Status status_ = Status::stalled;
  std::int64_t nodes_ = 0;
};

}  // namespace

CertifyResult certify(const Network& network, const CertifyOptions& options) {
  constexpr std::int64_t kNodesBeforeTaylorBounds = 2000;
  Run run(options);
  validate(network);
  const Question question = checked_question(network.inputs(), network.outputs(), options.question);
  const TwoLayerPlan plan = plan_for(network, question, options.quick);
  if (plan == TwoLayerPlan::ridges_then_graph) {
    run.take_turn<RidgeMethod>(network, kNodesBeforeTaylorBounds);
  }
  if (plan == TwoLayerPlan::graph_root_then_ridges) {
    run.take_turn<GraphMethod>(Graph(network), 0);
  }
  if (plan == TwoLayerPlan::graph || plan == TwoLayerPlan::ridges_then_graph) {
    run.take_turn<GraphMethod>(Graph(network));
  } else {
    run.take_turn<RidgeMethod>(network);
  }
  CertifyResult result = run.result();
  if (result.method != BoundMethod::two_layer && is_plain(question) &&
      std::ranges::all_of(network.activations, &Activation::is_piecewise_linear)) {
    result.kinks = kink_form(network, question).kink_count();
  }
  return result;
}

CertifyResult certify(const Graph& graph, const CertifyOptions& options) {
  if (graph.two_layer() != nullptr) {
    return certify(*graph.two_layer(), options);
  }
  Run run(options);
  run.take_turn<GraphMethod>(graph);
  return run.result();
}

}  // namespace kinkbound
