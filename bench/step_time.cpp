// Prints the CPU seconds of one step of the relaxation on a model, at a fixed rank.
#include <fmt/core.h>

#include <ctime>

#include "certify/ridge/relaxation.hpp"
#include "kinkbound/io.hpp"
#include "proof/ridge/checker.hpp"

int main(int argc, char** argv) try {
  using namespace kinkbound;
  constexpr Index kRank = 16;
  constexpr int kSteps = 200;
  if (argc != 2) {
    throw std::runtime_error("usage: step_time MODEL");
  }
  const Model model = read_model(argv[1]);
  const proof::RidgeChecker checker(model.network, {}, false);
  const proof::Factors& factors = checker.tasks()[0].factors;
  Random random(0);
  Relaxation relaxation;
  relaxation.start(factors, proof::Region(checker.form()), widened({}, factors, kRank, random));
  const std::clock_t start = std::clock();
  for (int step = 0; step < kSteps; ++step) {
    relaxation.step();
  }
  fmt::print("{}\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kSteps);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
