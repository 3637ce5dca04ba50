function [J, grad] = octave_size_vector(params, sizes, X, Y, lambda)
% A right cost that takes the widths of its layers as a row vector.
  m = rows(X); cut = sizes(2) * (sizes(1) + 1);
  U = reshape(params(1:cut), sizes(2), []); V = reshape(params(cut+1:end), sizes(3), []);
  A = [ones(m, 1), X]; H = [ones(m, 1), 1 ./ (1 + exp(-A * U'))]; Z = H * V';
  top = 1 ./ (1 + exp(-Z)) - Y; low = (top * V .* H .* (1 - H))(:, 2:end);
  U(:, 1) = 0; V(:, 1) = 0;
  J = (sum((max(Z, 0) + log1p(exp(-abs(Z))) - Y .* Z)(:)) + lambda / 2 * sumsq([U(:); V(:)])) / m;
  grad = [(low' * A + lambda * U)(:); (top' * H + lambda * V)(:)] / m;
end
