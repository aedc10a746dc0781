#pragma once

#include "io/torch/step_reader.hpp"

namespace kinkbound::io {

/// Identity, Flatten and dropout, which change no value in eval mode.
bool passes_through(const std::string& type);
bool is_linear_step(const std::string& type);

/// The graph of steps that are all known, with no head, each as it is stored.
Graph graph_of_steps(const std::vector<Located>& steps, StepReader& reader,
                     const ReadOptions& options);

}  // namespace kinkbound::io
