function s = octave_helper_in_folder(t)
% Only an activation.
  s = 0.5 + tanh(t / 2) / 2;
end
