% Writes the Octave files in this folder. make.py writes SciPy's.
W1 = [1 -2 0; 4 0 -6; 0 8 9; 300 0 -1]; b1 = [1; -2; 3; 0];
W2 = [0.5 0 -1.25 2; 3 4 0 -0.125]; b2 = [7; -8];
save -v4 octave_v4.mat W1 b1 W2 b2
W = {sparse(W1), single(W2)}; b = {b1; b2}; act_fcns = {'poslin', 'purelin'};
save -v6 octave_v6.mat W b act_fcns
act_fcns = ['poslin '; 'purelin'];
save -v7 octave_v7.mat W b act_fcns
layers = struct('Weights', {W1, W2}, 'Bias', {b1, b2});
save -v6 octave_struct_array.mat layers
weights = cat(3, reshape(0:8, 3, 3)', reshape(9:17, 3, 3)'); b = reshape(0:5, 3, 2);
save -v6 octave_stacked.mat weights b
