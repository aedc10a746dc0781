#include "certify/run.hpp"

#include "base/require.hpp"
#include "certify/dispensable_proof.hpp"
#include "kinkbound/gate.hpp"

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

}  // namespace

CertifyRun::CertifyRun(const CertifyOptions& options)
    : options_(validated(options)), budget_(options.run.threads), monitor_(options.run) {}

CertifyRun::Turn* CertifyRun::start(std::unique_ptr<Method> method) {
  const auto stop = [&] { return must_stop(); };
  proof::Checker& checker = method->checker();
  checker.stop_when([&] { return monitor_.stopped() || DispensableProof::is_overdue(); });
  checker.hurry_when([&] { return is_late(); });
  std::vector<OpenNode> roots = method->bound_roots(stop);
  if (roots.empty()) {
    return nullptr;
  }
  auto incumbent = std::make_unique<Incumbent>(checker, method->witness_search(), options_);
  Turn& turn =
      turns_.emplace_back(Turn{std::move(method), std::move(incumbent), std::move(roots), {}});
  if (best_ != nullptr) {
    turn.incumbent->adopt(best_->method->checker());
  }
  turn.incumbent->explore(turn.roots[0].bound, stop);
  status_ = options_.quick ? Status::quick : Status::stalled;
  take_stock(turn);
  return &turn;
}

void CertifyRun::narrow(Turn* turn, const std::function<bool()>& pause) {
  if (turn == nullptr || options_.quick || over()) {
    return;
  }
  turn->incumbent->adopt(best_->method->checker());
  if (turn->method->can_branch()) {
    if (!turn->search) {
      turn->search = std::make_unique<BranchAndBound>(*turn->method, *turn->incumbent, options_,
                                                      monitor_, history_, std::move(turn->roots));
    }
    status_ = turn->search->run(pause);
  } else {
    for (bool rising = true; rising && !must_stop();) {
      rising = turn->incumbent->explore(turn->roots[0].bound, [&] { return must_stop(); });
      take_stock(*turn);
    }
  }
  take_stock(*turn);
}

void CertifyRun::take_stock(Turn& turn) {
  if (const double upper = turn.upper(); best_ == nullptr || upper <= upper_) {
    best_ = &turn;
    upper_ = upper;
  } else {
    best_->incumbent->adopt(turn.method->checker());
  }
  history_.note(monitor_.seconds(), best_->method->checker().lower(), upper_);
}

bool CertifyRun::must_stop() {
  monitor_.report([&] { return fmt::format("the first bracket, {:.1f} s", monitor_.seconds()); });
  const bool late = is_late();
  status_ = late ? Status::time_limit : status_;
  return monitor_.stopped() || late;
}

std::optional<Status> CertifyRun::finished() const {
  const double lower = best_->method->checker().lower();
  if (options_.at_most) {
    const bool decided = upper_ <= *options_.at_most || lower > *options_.at_most;
    return decided ? std::optional(Status::decided) : std::nullopt;
  }
  return upper_ <= lower * (1 + options_.gap) ? std::optional(Status::closed) : std::nullopt;
}

bool CertifyRun::over() { return finished() || must_stop() || status_ == Status::memory_limit; }

bool CertifyRun::is_tight() const {
  constexpr double kGapOfRounding = 1e-6;
  return upper_ <= best_->method->checker().lower() * (1 + kGapOfRounding);
}

CertifyResult CertifyRun::result() {
  const proof::Checker& checker = best_->method->checker();
  const Status open = monitor_.stopped() ? Status::interrupted : status_;
  CertifyResult result{.bracket = checker.bracket(),
                       .status = finished().value_or(open),
                       .kinks = std::nullopt,
                       .norm_product = 0,
                       .nodes = 0,
                       .seconds = 0,
                       .certificate = options_.certificate ? checker.certificate() : ""};
  for (const Turn& turn : turns_) {
    result.nodes += 1 + turn.nodes();
  }
  if (options_.at_most) {
    result.verdict = at_most_verdict(result.bracket, *options_.at_most);
  }
  best_->method->describe(result);
  result.seconds = monitor_.seconds();
  history_.note(result.seconds, result.bracket.lower(), result.bracket.upper());
  result.history = history_.moments();
  result.history.back().upper = result.bracket.upper();
  // A dive lowers the upper end only once it is over.
  const auto dives = [](const Turn& turn) { return turn.search && turn.method->dives(); };
  result.upper_end_stopped = result.status == Status::time_limit && best_->method->can_branch() &&
                             std::ranges::none_of(turns_, dives) &&
                             history_.upper_end_stopped(result.seconds);
  return result;
}

}  // namespace kinkbound
