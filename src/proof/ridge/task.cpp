#include "proof/ridge/task.hpp"

#include "base/require.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostDimensions = 20000;

}  // namespace

std::vector<Task> tasks_for(const RidgeForm& form, const Question& question) {
  std::vector<Task> tasks;
  if (question.norm != Norm::l2) {
    for (Factors& factors : summed_factors(form, question.norm)) {
      tasks.push_back({Goal::jacobian, std::move(factors), {}});
    }
  } else if (question.metric == Metric::geodesic) {
    tasks.push_back({Goal::tangential, euclidean_factors(form, false), {}});
  } else {
    tasks.push_back({Goal::jacobian, euclidean_factors(form, true), {}});
    if (form.domain.kind() == Domain::Kind::sphere && form.kinks) {
      tasks.push_back(
          {Goal::cone, euclidean_factors(form, false), Vector::Zero(form.output_count())});
    }
  }
  const Index size = tasks[0].factors.a_size() + tasks[0].factors.b_size();
  require(size <= kMostDimensions,
          "the proof needs a square matrix of size {}, and the limit is {}: ask about one output, "
          "or fix some inputs with a box",
          size, kMostDimensions);
  return tasks;
}

}  // namespace kinkbound::proof
