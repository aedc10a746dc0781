#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

/// sqrt(d) times the Orlicz norm of four functions of `points`, each with the constant 1.
std::array<double, 4> scaled_norms(const Matrix& points) {
  const double root = std::sqrt(static_cast<double>(points.cols()));
  std::array<std::vector<double>, 4> values;
  for (Index i = 0; i < points.rows(); ++i) {
    const double* x = &points(i, 0);
    values[0].push_back(x[0]);
    values[1].push_back(std::abs(x[0]));
    values[2].push_back(*std::max_element(x, x + points.cols()));
    values[3].push_back(std::sqrt(std::abs(row_product(points, i, points, i) - 2 * x[0] + 1)));
  }
  std::array<double, 4> norms{};
  std::ranges::transform(values, norms.begin(),
                         [&](const auto& sample) { return root * orlicz_norm(sample); });
  return norms;
}

}  // namespace

Experiment concentration(ExperimentContext& context) {
  Experiment result{.title = "Concentration of Lipschitz functions",
                    .source = "Section 5, Lemma 5.2",
                    .claim =
                        "On the sphere and under N(0, I/d), a function with the constant 1 "
                        "differs from its mean by at most kappa / sqrt(d) in the "
                        "sub-Gaussian norm, with one kappa for all d.",
                    .evidence = true};
  Table table{"sqrt(d) times the sub-Gaussian norm of f - E f",
              {{"inputs", "inputs", Kind::setting},
               {"dim", "d", Kind::setting},
               {"coordinate", "x_1", Kind::estimate},
               {"absolute", "|x_1|", Kind::estimate},
               {"largest", "max x_k", Kind::estimate},
               {"distance", "|x - e_1|", Kind::estimate}}};
  const std::vector<Index> dims = context.sizes({3, 12, 48, 192}, {3, 12});
  const Index samples = context.size(40000, 5000);
  double kappa = 0;
  for (const bool sphere : {true, false}) {
    for (const Index dim : dims) {
      const char* name = sphere ? "sphere" : "gaussian";
      context.begin(fmt::format("{}, d = {}", name, dim));
      const auto norms = scaled_norms(sphere ? context.sphere_data(samples, dim).inputs
                                             : context.gaussian_points(samples, dim));
      kappa = std::max(kappa, std::ranges::max(norms));
      table.rows.push_back({name, dim, norms[0], norms[1], norms[2], norms[3]});
    }
  }
  const double normal = std::sqrt(8.0 / 3);
  result.agrees = kappa <= 1.1 * normal;
  result.remarks = {fmt::format(
      "From {} points each, the largest value is {:.3f}. A normal variable has sqrt(8/3) = {:.3f}; "
      "up to a tenth more counts as consistent.",
      samples, kappa, normal)};
  result.tables = {table};
  const std::size_t half = dims.size();
  result.figures = {{"The scaled norm against the dimension",
                     {"dimension d", true},
                     {"sqrt(d) times the norm"},
                     {{"x_1, sphere", 0, "dim", "coordinate", 0, half},
                      {"x_1, Gaussian", 0, "dim", "coordinate", half},
                      {"max x_k, sphere", 0, "dim", "largest", 0, half},
                      {"max x_k, Gaussian", 0, "dim", "largest", half}}}};
  return result;
}

}  // namespace kinkbound::reproduction
