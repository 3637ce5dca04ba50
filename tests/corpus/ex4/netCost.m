function [J grad] = netCost(p, n, h, K, X, y, lambda)
% NETCOST  Regularised cost of a three-layer classifier, with its gradient.
g = @(z) 1 ./ (1 + exp(-z));
T1 = reshape(p(1:h * (n + 1)), h, n + 1);
T2 = reshape(p(h * (n + 1) + 1:end), K, h + 1);
m = size(X, 1);
J = 0;
D1 = zeros(size(T1));
D2 = zeros(size(T2));

for t = 1:m
    a1 = [1; X(t, :)'];
    a2 = [1; g(T1 * a1)];
    a3 = g(T2 * a2);
    yt = ((1:K)' == y(t));
    J = J - sum(yt .* log(a3) + (1 - yt) .* log(1 - a3));
    d3 = a3 - yt;
    d2 = (T2' * d3) .* a2 .* (1 - a2);
    D1 = D1 + d2(2:end) * a1';
    D2 = D2 + d3 * a2';
end

P1 = [T1(:, 1:end - 1), zeros(h, 1)];
P2 = [T2(:, 1:end - 1), zeros(K, 1)];
J = J / m + lambda / (2 * m) * (sum(P1(:) .^ 2) + sum(P2(:) .^ 2));
grad = ([D1(:); D2(:)] + lambda * [P1(:); P2(:)]) / m;
end
