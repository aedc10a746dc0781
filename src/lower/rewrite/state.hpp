// A model that keeps or returns a state. Its reader gives one step of it, whose last
// `model.state.size` inputs are the old state, and whose last outputs are the new one.
#pragma once

#include "kinkbound/io.hpp"

namespace kinkbound::io::rewrite {

/// Turns that step into the function that `options.state` asks for, and refuses it if that is
/// empty. Also refuses those options for a model with no state.
void settle_state(GraphModel& model, const ReadOptions& options);

}  // namespace kinkbound::io::rewrite
