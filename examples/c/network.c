/* A sigmoid network with the regularised cross-entropy loss, which speaks backproof's protocol.
 *
 *     cc -O2 -o network network.c -lm
 *     backproof check --command ./network
 *
 * Compile with -DSINGLE to work in float32. To check your own code, replace loss_and_grad.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tgmath.h>

#ifdef SINGLE
typedef float real;
#define DTYPE "float32"
#else
typedef double real;
#define DTYPE "float64"
#endif

static void *allocate(int count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static real sigmoid(real z) { return 1 / (1 + exp(-z)); }

static real softplus(real z) { return (z > 0 ? z : 0) + log1p(exp(-fabs(z))); }

/* Layer l has sizes[l + 1] rows of a bias and sizes[l] weights. grads starts out as zeros. */
static real loss_and_grad(int layers, const int *sizes, int m, real lam, const real *thetas,
                          const real *X, const real *Y, real *grads) {
    int units = 0, K = sizes[layers];
    for (int l = 0; l <= layers; l++) units += sizes[l];
    real *a = allocate(units, sizeof(real)), *delta = allocate(units, sizeof(real));
    real loss = 0;

    for (int i = 0; i < m; i++) {
        int in = 0, w = 0; /* where the layer's inputs and the row's weights start */
        memcpy(a, X + i * sizes[0], sizes[0] * sizeof(real));
        memset(delta, 0, units * sizeof(real));
        for (int l = 0; l < layers; in += sizes[l++]) {
            int n = sizes[l];
            for (int j = 0; j < sizes[l + 1]; j++, w += n + 1) {
                real z = thetas[w];
                for (int k = 0; k < n; k++) z += thetas[w + 1 + k] * a[in + k];
                a[in + n + j] = sigmoid(z);
                if (l == layers - 1) {
                    real y = Y[i * K + j];
                    loss += y * softplus(-z) + (1 - y) * softplus(z);
                    delta[in + n + j] = (1 - y) * sigmoid(z) - y * sigmoid(-z);
                }
            }
        }
        for (int l = layers - 1; l >= 0; l--) {
            int n = sizes[l];
            in -= n;
            for (int j = sizes[l + 1] - 1; j >= 0; j--) {
                real d = delta[in + n + j];
                w -= n + 1;
                grads[w] += d;
                for (int k = 0; k < n; k++) {
                    grads[w + 1 + k] += d * a[in + k];
                    delta[in + k] += d * thetas[w + 1 + k];
                }
            }
            for (int k = 0; k < n; k++) delta[in + k] *= a[in + k] * (1 - a[in + k]);
        }
    }

    real squares = 0;
    for (int l = 0, w = 0; l < layers; l++)
        for (int j = 0; j < sizes[l + 1]; j++)
            for (int k = 0; k <= sizes[l]; k++, w++) {
                real weight = k > 0 ? thetas[w] : 0; /* the bias is not penalised */
                squares += weight * weight;
                grads[w] = (grads[w] + lam * weight) / m;
            }
    free(a);
    free(delta);
    return (loss + lam / 2 * squares) / m;
}

/* A request's keys come in a fixed order and hold no digit, so its numbers are all one needs. */
static double next_number(void) {
    double number;
    if (scanf("%*[^-0-9]%lf", &number) != 1) exit(0); /* the input was closed */
    return number;
}

static real *next_numbers(int count) {
    real *numbers = allocate(count, sizeof(real));
    for (int i = 0; i < count; i++) numbers[i] = (real)next_number();
    return numbers;
}

int main(void) {
    printf("{\"backproof\": 1, \"dtype\": \"" DTYPE "\"}\n");
    for (;;) {
        fflush(stdout);
        long id = (long)next_number();
        int layers = (int)next_number(), count = 0;
        int *sizes = allocate(layers + 1, sizeof(int));
        for (int l = 0; l <= layers; l++) sizes[l] = (int)next_number();
        for (int l = 0; l < layers; l++) count += sizes[l + 1] * (sizes[l] + 1);
        int m = (int)next_number();
        real lam = (real)next_number();
        real *thetas = next_numbers(count);
        real *X = next_numbers(m * sizes[0]);
        real *Y = next_numbers(m * sizes[layers]);
        real *grads = allocate(count, sizeof(real));

        real loss = loss_and_grad(layers, sizes, m, lam, thetas, X, Y, grads);

        printf("{\"id\": %ld, \"loss\": %.17g, \"grads\": [", id, loss);
        for (int w = 0; w < count; w++) printf("%s%.17g", w ? ", " : "", grads[w]);
        printf("]}\n");
        free(sizes);
        free(thetas);
        free(X);
        free(Y);
        free(grads);
    }
}
