/* cuRAND's generators for device code. Philox4x32-10 (Salmon and others, 2011) gives the numbers
 * that a device does. A task that uses another generator is skipped. */
#pragma once

/* clang-format off */
typedef struct curandStatePhilox4_32_10 {
    uint4 ctr, output;
    uint2 key;
    unsigned STATE; /* how many numbers of `output` have been used */
    int boxmuller_flag, boxmuller_flag_double;
    float boxmuller_extra;
    double boxmuller_extra_double;
} curandStatePhilox4_32_10_t, cordon_philox;

CORDON_DEVICE uint4 curand_Philox4x32_10(uint4 counter, uint2 key)
{
    for (int round = 0; round < 10; round++, key.x += 0x9e3779b9, key.y += 0xbb67ae85) {
        unsigned long long first = 0xd2511f53ULL * counter.x, second = 0xcd9e8d57ULL * counter.z;
        counter = {(unsigned)(second >> 32) ^ counter.y ^ key.x, (unsigned)second, (unsigned)(first >> 32) ^ counter.w ^ key.y, (unsigned)first};
    }
    return counter;
}

/* The high half of the counter is the subsequence, and the low half counts groups of four numbers. */
CORDON_DEVICE void cordon_advance(cordon_philox *state, unsigned long long subsequences, unsigned long long groups)
{
    unsigned long long low = cordon_join(state->ctr.x, state->ctr.y) + groups;
    unsigned long long high = cordon_join(state->ctr.z, state->ctr.w) + subsequences + (low < groups);
    state->ctr = {(unsigned)low, (unsigned)(low >> 32), (unsigned)high, (unsigned)(high >> 32)};
    state->output = curand_Philox4x32_10(state->ctr, state->key);
}

CORDON_DEVICE void skipahead(unsigned long long count, cordon_philox *state)
{
    unsigned used = state->STATE + count % 4;
    state->STATE = used % 4;
    cordon_advance(state, 0, count / 4 + used / 4);
}
CORDON_DEVICE void skipahead_sequence(unsigned long long count, cordon_philox *state) { cordon_advance(state, count, 0); }

CORDON_DEVICE void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset, cordon_philox *state)
{
    *state = {{}, {}, {(unsigned)seed, (unsigned)(seed >> 32)}, (unsigned)(offset % 4)};
    cordon_advance(state, subsequence, offset / 4);
}

CORDON_DEVICE unsigned curand(cordon_philox *state)
{
    uint4 all = state->output;
    unsigned at = state->STATE;
    if (!(state->STATE = (at + 1) % 4))
        cordon_advance(state, 0, 1);
    return at == 0 ? all.x : at == 1 ? all.y : at == 2 ? all.z : all.w;
}
CORDON_DEVICE uint4 curand4(cordon_philox *state) { return {curand(state), curand(state), curand(state), curand(state)}; }

/* Above 0, and up to 1. */
CORDON_DEVICE float curand_uniform(cordon_philox *state) { return curand(state) * 0x1p-32F + 0x1p-33F; }
CORDON_DEVICE float4 curand_uniform4(cordon_philox *state)
{ return {curand_uniform(state), curand_uniform(state), curand_uniform(state), curand_uniform(state)}; }

/* The Box-Muller transform. */
CORDON_DEVICE float2 curand_normal2(cordon_philox *state)
{
    float radius = sqrtf(-2 * logf(curand_uniform(state))), angle = 2 * (float)M_PI * curand_uniform(state);
    return {radius * sinf(angle), radius * cosf(angle)};
}
CORDON_DEVICE float4 curand_normal4(cordon_philox *state)
{
    float2 first = curand_normal2(state), second = curand_normal2(state);
    return {first.x, first.y, second.x, second.y};
}
CORDON_DEVICE float curand_normal(cordon_philox *state)
{
    if (!(state->boxmuller_flag = !state->boxmuller_flag))
        return state->boxmuller_extra;
    float2 both = curand_normal2(state);
    return state->boxmuller_extra = both.y, both.x;
}

typedef struct curandStateXORWOW { double opaque[6]; } curandStateXORWOW_t, curandState_t, curandState;
__device__ void curand_init(unsigned long long, unsigned long long, unsigned long long, curandState *);
__device__ unsigned curand(curandState *);
__device__ float curand_uniform(curandState *);
__device__ float curand_normal(curandState *);
template <class State> __device__ double curand_uniform_double(State *);
template <class State> __device__ double curand_normal_double(State *);
/* clang-format on */
