// A pickled torch.nn.Sequential, whose steps are all in the file.
#pragma once

#include <vector>

#include "formats/torch/checkpoint.hpp"

namespace kinkbound::io {

/// "ReLU" for torch.nn.ReLU. Empty for a class from elsewhere, whatever its name.
std::string torch_nn_class(const Pickled& module);

/// A Sequential, or one inside DataParallel or torch.compile's wrapper.
bool is_sequential(const Pickle& pickle, const Pickled& module);

/// The modules that it applies, in order, with nested Sequentials opened.
std::vector<Located> sequential_steps(const Pickle& pickle, const Located& sequential);

/// Refuses hooks and other changes to what a module of a known class computes.
void require_plain_forward(const Pickle& pickle, const Located& module);

/// "module '1' ('ReLU')".
std::string step_text(const Located& step);

}  // namespace kinkbound::io
