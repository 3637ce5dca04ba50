function [J, grad] = nnCostFunction(nn_params, input_layer_size, hidden_layer_size, ...
                                    num_labels, X, y, lambda)
  % Cost and unrolled gradient of a network with one hidden layer.
  cut = hidden_layer_size * (input_layer_size + 1);
  Theta1 = reshape(nn_params(1:cut), hidden_layer_size, []);
  Theta2 = reshape(nn_params(cut + 1:end), num_labels, []);
  m = rows(X);
  Y = double(y(:) == 1:num_labels);

  A1 = [ones(m, 1), X];
  S = squash(A1 * Theta1');
  A2 = [ones(m, 1), S];
  H = squash(A2 * Theta2');

  R1 = Theta1;  R1(:, 1) = 0;
  R2 = Theta2;  R2(:, 1) = 0;
  J = -sum(sum(Y .* log(H) + (1 - Y) .* log(1 - H))) / m ...
      + lambda * (sumsq(R1(:)) + sumsq(R2(:))) / (2 * m);

  D3 = H - Y;
  D2 = (D3 * Theta2(:, 2:end)) .* S .* (1 - S);
  G1 = (D2' * A1 + lambda * R1) / m;
  G2 = (D3' * A2 + lambda * R2) / m;
  grad = [G1(:); G2(:)];
end

function s = squash(z)
  s = 1 ./ (1 + exp(-z));
end
