// The options that `floor` and `plan` share.
#pragma once

#include "commands/command.hpp"
#include "kinkbound/floor.hpp"

namespace kinkbound::commands {

/// These two go together, and `law_setting_from` reads both.
inline constexpr Option kLawErrorOption{"mse", "E", "The mean squared error of the fit", true};
OptionGroup law_setting_options();
LawSetting law_setting_from(const Call& call);

/// Reads --hidden and --norms. Each layer gets `options.activation`.
void read_hidden_layers(const Call& call, FloorOptions& options);

inline constexpr Option kLawActivationOption{"activation", "NAME",
                                             "The units' activation (default: relu)"};
inline constexpr Option kPositionsOption{
    "positions", "S", "For a convolution: the places at which each filter is applied"};

}  // namespace kinkbound::commands
