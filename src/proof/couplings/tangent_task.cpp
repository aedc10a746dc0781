// The numbers are the forms, the bound of a randomised test or else 0, the count of the claim's
// scales, those scales, and then one radius for each tie and each unit outside one. A radius of 0
// leaves a stable unit out. As the checker writes a tie's one radius to all its units, no claim can
// give them different ones.
#include "proof/couplings/tangent_task.hpp"

#include "proof/couplings/curved_layer.hpp"
#include "proof/graph/ellipsoid.hpp"
#include "proof/graph/randomised.hpp"

namespace kinkbound::proof {
namespace {

/// Calls visit(first, size) for each tie, and each unit outside one.
template <typename Visit>
void for_each_tie(const GraphProblem& problem, const Visit& visit) {
  auto tie = problem.ties.begin();
  for (Index unit = 0; unit < problem.units();) {
    const Index size = tie != problem.ties.end() && tie->first == unit ? tie++->size : 1;
    visit(unit, size);
    unit += size;
  }
}

std::optional<size_t> whole_number_under(double number, size_t limit) {
  const bool fits =
      number >= 0 && number < static_cast<double>(limit) && number == std::floor(number);
  return fits ? std::optional(static_cast<size_t>(number)) : std::nullopt;
}

}  // namespace

TangentTask::TangentTask(const GraphProblem& problem, const Ranges& ranges, Index last,
                         JacobianSlices slices, SliceRange part, CurvedLayer& curved,
                         double safety_factor)
    : problem_(problem),
      ranges_(ranges),
      last_(last),
      slices_(std::move(slices)),
      part_(part),
      curved_(curved),
      safety_factor_(safety_factor) {}

const TangentGraph* TangentTask::graph(Forms forms) {
  std::optional<TangentGraph>& graph = graphs_.at(static_cast<size_t>(forms));
  if (!graph) {
    graph = tangent_graph(problem_, ranges_, last_, slices_, forms, &curved_);
  }
  return graph ? &*graph : nullptr;
}

std::vector<Forms> TangentTask::useful_forms() const {
  std::vector<Forms> forms{Forms::by_size};
  if (curved_.applies() && curved_.node() < last_) {
    forms.insert(forms.begin(), Forms::curved);
  }
  if (std::any_of(ranges_.couplings.begin(), ranges_.couplings.begin() + last_,
                  [](const auto& bounds) { return bounds && bounds->has_forms; })) {
    forms.insert(forms.end(), {Forms::near, Forms::wide});
  }
  return forms;
}

double TangentTask::prove(Forms forms, const Claim& claim) {
  const TangentGraph* tangents = graph(forms);
  if (tangents == nullptr) {
    return kUnproved;
  }
  std::vector<double> numbers{static_cast<double>(forms),
                              claim.kind == Claim::Kind::randomised ? claim.bound : 0,
                              static_cast<double>(claim.scales.size())};
  numbers.insert(numbers.end(), claim.scales.begin(), claim.scales.end());
  for_each_tie(tangents->problem, [&](Index first, Index /*size*/) {
    const auto listed = std::ranges::lower_bound(claim.radii, first, {}, &UnitRadius::unit);
    numbers.push_back(listed != claim.radii.end() && listed->unit == first ? listed->radius : 0);
  });
  return prove(numbers, 0);
}

double TangentTask::prove(std::span<const double> numbers, double stated) {
  if (numbers.size() < 3) {
    return kUnproved;
  }
  const std::optional<size_t> forms = whole_number_under(numbers[0], graphs_.size());
  const std::optional<size_t> scales = whole_number_under(numbers[2], numbers.size() - 2);
  const TangentGraph* tangents = forms && scales ? graph(static_cast<Forms>(*forms)) : nullptr;
  if (tangents == nullptr) {
    return kUnproved;
  }
  Claim claim;
  const bool tested = numbers[1] != 0;
  claim.bound = tested ? numbers[1] : stated;
  size_t next = 3 + *scales;
  claim.scales.assign(numbers.data() + 3, numbers.data() + next);
  for_each_tie(tangents->problem, [&](Index first, Index size) {
    const double radius = next < numbers.size() ? numbers[next] : 0;
    for (Index unit = first; unit < first + size && radius != 0; ++unit) {
      claim.radii.push_back(
          {static_cast<std::int32_t>(unit), radius, tangents->ranges.units[unit].slopes});
    }
    ++next;
  });
  if (next != numbers.size()) {
    return kUnproved;
  }
  const GraphProblem& plain = tangents->problem;
  const double bound =
      tested ? prove_randomised(plain, tangents->ranges, part_, claim, safety_factor_)
             : EllipsoidBound(plain, safety_factor_).prove(tangents->ranges, part_, claim);
  if (bound < bound_) {
    bound_ = bound;
    numbers_.assign(numbers.begin(), numbers.end());
  }
  return bound;
}

}  // namespace kinkbound::proof
