// The loops of bench/loops. Each function has one loop over `n` elements, and its arrays fit in L1.
// Those named held_* are kept out of all work on the model, so that they can check it.
#include <math.h>
#include <stdint.h>

#define KERNEL(name, out_type, in_type)                                  \
    void name(long n, out_type *restrict out, const in_type *restrict a, \
              __attribute__((unused)) const in_type *restrict b,         \
              __attribute__((unused)) in_type k)

// A name ends in the type of its input, so that the driver can fill the arrays: f64, f32, i64, i32
// or u8. Integers lie from 1 to 255.

KERNEL(sum_f64, double, double)
{
    double sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i];
    *out = sum;
}

KERNEL(dot_f32, float, float)
{
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i] * b[i];
    *out = sum;
}

KERNEL(maximum_f64, double, double)
{
    double most = 0;
    for (long i = 0; i < n; i++)
        most = a[i] > most ? a[i] : most;
    *out = most;
}

KERNEL(triad_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] + k * b[i];
}

KERNEL(scale_f32, float, float)
{
    for (long i = 0; i < n; i++)
        out[i] = k * a[i];
}

KERNEL(polynomial_f32, float, float)
{
    for (long i = 0; i < n; i++)
        out[i] = ((0.5F * a[i] + 1.25F) * a[i] - k) * a[i] + 3;
}

KERNEL(stencil3_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = k * (a[i] + a[i + 1] + a[i + 2]);
}

KERNEL(stencil5_f32, float, float)
{
    for (long i = 0; i < n; i++)
        out[i] = k * a[i + 1] + 0.25F * (a[i] + a[i + 2] + b[i] + b[i + 64]);
}

KERNEL(filter_f64, double, double)
{
    double state = 0;
    for (long i = 0; i < n; i++)
        out[i] = state = 0.5 * state + a[i];
}

KERNEL(divide_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] / b[i];
}

KERNEL(norm_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = sqrt(a[i] * a[i] + b[i] * b[i]);
}

KERNEL(force_f32, float, float)
{
    float force = 0;
    for (long i = 0; i < n; i++) {
        float squared = (a[i] - k) * (a[i] - k) + b[i] * b[i];
        force += 1 / (squared * sqrtf(squared));
    }
    *out = force;
}

KERNEL(widen_f32, double, float)
{
    for (long i = 0; i < n; i++)
        out[i] = (double)a[i] + b[i];
}

KERNEL(truncate_f64, int32_t, double)
{
    for (long i = 0; i < n; i++)
        out[i] = (int32_t)(a[i] * k);
}

KERNEL(to_float_i32, float, int32_t)
{
    for (long i = 0; i < n; i++)
        out[i] = (float)a[i] * 0.125F;
}

KERNEL(sum_i64, int64_t, int64_t)
{
    int64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i];
    *out = sum;
}

KERNEL(multiply_add_i32, int32_t, int32_t)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] * b[i] + k;
}

KERNEL(hash_u8, uint64_t, uint8_t)
{
    uint64_t hash = k;
    for (long i = 0; i < n; i++)
        hash = (hash ^ a[i]) * 1099511628211;
    *out = hash;
}

KERNEL(scramble_i32, uint32_t, uint32_t)
{
    for (long i = 0; i < n; i++) {
        uint32_t x = a[i] ^ a[i] << 13;
        x ^= x >> 17;
        out[i] = x ^ x << 5;
    }
}

KERNEL(remainder_i32, uint32_t, uint32_t)
{
    for (long i = 0; i < n; i++)
        out[i] = (a[i] << 20) % b[i];
}

KERNEL(prefix_sum_i32, int32_t, int32_t)
{
    int32_t sum = 0;
    for (long i = 0; i < n; i++)
        out[i] = sum += a[i];
}

KERNEL(count_i32, int32_t, int32_t)
{
    int32_t count = 0;
    for (long i = 0; i < n; i++)
        count += a[i] > b[i];
    *out = count;
}

KERNEL(lookup_i32, int32_t, int32_t)
{
    for (long i = 0; i < n; i++)
        out[i] = b[a[i]] + k;
}

KERNEL(chase_i64, int64_t, int64_t)
{
    int64_t at = 0;
    for (long i = 0; i < n; i++)
        at = a[at];
    *out = at;
}

KERNEL(held_variance_f64, double, double)
{
    double sum = 0, squares = 0;
    for (long i = 0; i < n; i++) {
        sum += a[i];
        squares += a[i] * a[i];
    }
    *out = squares - sum * sum;
}

KERNEL(held_product_f32, float, float)
{
    float product = 1;
    for (long i = 0; i < n; i++)
        product *= a[i];
    *out = product;
}

KERNEL(held_distance_f32, float, float)
{
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += fabsf(a[i] - b[i]);
    *out = sum;
}

KERNEL(held_update_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = 0.5 * out[i] + k * a[i];
}

KERNEL(held_gradient_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = (a[i + 2] - a[i]) * b[i];
}

KERNEL(held_complex_f32, float, float)
{
    for (long i = 0; i < n; i += 2) {
        out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
        out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    }
}

KERNEL(held_rational_f64, double, double)
{
    for (long i = 0; i < n; i++)
        out[i] = (a[i] * k + 1) / (a[i] * a[i] + 2);
}

KERNEL(held_fraction_f64, double, double)
{
    double value = 1;
    for (long i = 0; i < n; i++)
        value = a[i] + b[i] / value;
    *out = value;
}

KERNEL(held_narrow_f64, float, double)
{
    for (long i = 0; i < n; i++)
        out[i] = (float)(a[i] - b[i]);
}

KERNEL(held_clamp_i32, int32_t, int32_t)
{
    for (long i = 0; i < n; i++) {
        int32_t x = a[i] < k ? k : a[i];
        out[i] = x > 200 ? 200 : x;
    }
}

KERNEL(held_checksum_u8, uint32_t, uint8_t)
{
    uint32_t low = 1, high = 0;
    for (long i = 0; i < n; i++) {
        low += a[i];
        high += low;
    }
    *out = high << 16 | low;
}

KERNEL(held_tenth_i64, uint64_t, uint64_t)
{
    for (long i = 0; i < n; i++)
        out[i] = a[i] / 10 + b[i];
}
