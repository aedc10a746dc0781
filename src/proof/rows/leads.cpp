#include "proof/rows/leads.hpp"

namespace kinkbound::proof {

LeadProblem::LeadProblem(const Graph& graph, const Neighbourhood& around)
    : problem(problem_with_ranged_outputs(graph)), neighbourhood(around) {
  if (around.norm != Norm::linf) {
    ball.emplace(problem, around.norm, around.scale);
  }
}

void LeadBounds::bound_open_leads(const InputSet& region, std::span<const OutputGap> leads,
                                  int rounds) {
  const Index first_output = shared_.problem.units() - shared_.problem.outputs();
  BackSubstitution& substitution = finder_.substitution();
  for (size_t next = 0; next < leads.size() && !ranges_.empty;) {
    open_.clear();
    seeds_.clear();
    for (; next < leads.size() && std::ssize(open_) < substitution.most_columns(); ++next) {
      if (bounds_[next] < 0) {
        continue;
      }
      for (const auto& [output, sign] :
           {std::pair(leads[next].plus, 1.0), {leads[next].minus, -1}}) {
        if (output >= 0) {
          seeds_.push_back({first_output + output, std::ssize(open_), sign});
        }
      }
      open_.push_back(next);
    }
    if (open_.empty()) {
      break;
    }
    std::ranges::sort(seeds_, {}, &Seed::unit);
    const std::vector<double>& found =
        substitution.tuned_maxima(ranges_, seeds_, std::ssize(open_), region, {rounds, true, 0});
    for (size_t column = 0; column < open_.size(); ++column) {
      bounds_[open_[column]] = std::fmin(bounds_[open_[column]], found[column]);
    }
  }
}

const std::vector<double>& LeadBounds::bound(const double* row, double radius,
                                             std::span<const OutputGap> leads, LeadEffort effort) {
  constexpr int kLeadRounds = 6;
  box_.resize(shared_.problem.inputs() + 1, Interval(1));
  shared_.neighbourhood.find_box(row, radius, box_.data());
  const InputSet region(box_, shared_.ball ? &*shared_.ball : nullptr, row, radius);
  // Without smooth units, the usual effort adds only that the box cuts the first layer's ball.
  const bool brief = effort == LeadEffort::plain || shared_.problem.has_smooth_units;
  finder_.set_effort(brief ? RangeEffort::plain : RangeEffort::usual);
  ranges_ = {};
  finder_.tighten(ranges_, region, {});
  const auto range = [&](Index output) {
    return output < 0 ? Interval(0) : ranges_.units.end()[output - shared_.problem.outputs()].range;
  };
  bounds_.clear();
  for (const auto [plus, minus] : leads) {
    bounds_.push_back(ranges_.empty ? kUnproved : above(range(plus).high - range(minus).low));
  }
  bound_open_leads(region, leads, 0);
  if (effort == LeadEffort::tuned) {
    bound_open_leads(region, leads, kLeadRounds);
  }
  return bounds_;
}

}  // namespace kinkbound::proof
