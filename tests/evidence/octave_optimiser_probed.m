function [w, history, steps] = octave_optimiser_probed(f, w, options, a1, a2, a3, a4, a5)
% An optimiser, whose first argument is a function.
  history = [];
  for steps = 1:50
    [history(end+1), g] = feval(f, w, a1, a2, a3, a4, a5);
    w -= 0.1 * g;
  end
end
