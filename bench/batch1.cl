// Kernels of other kinds, first batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void rgb_to_grey(global uchar* grey, global const uchar* rgb, int pixels) {
  int i = get_global_id(0);
  if (i < pixels) grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

kernel void sobel_bytes(global uchar* out, global const uchar* in, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  global const uchar* p = in + y * width + x;
  int gx = p[-width + 1] + 2 * p[1] + p[width + 1] - p[-width - 1] - 2 * p[-1] - p[width - 1];
  int gy = p[width - 1] + 2 * p[width] + p[width + 1] - p[-width - 1] - 2 * p[-width] - p[-width + 1];
  out[y * width + x] = min(abs(gx) + abs(gy), 255u);
}

kernel void murmur_keys(global uint* hash, global const uint* keys, int words) {
  uint i = get_global_id(0), h = 0x9747b28cu;
  for (int w = 0; w < words; w++) {
    uint k = rotate(keys[i * words + w] * 0xcc9e2d51u, 15u) * 0x1b873593u;
    h = rotate(h ^ k, 13u) * 5 + 0xe6546b64u;
  }
  h = (h ^ (h >> 16)) * 0x85ebca6bu;
  h = (h ^ (h >> 13)) * 0xc2b2ae35u;
  hash[i] = h ^ (h >> 16);
}

kernel void bitonic_local(global uint* out, global const uint* in) {
  local uint keys[256];
  uint l = get_local_id(0);
  keys[l] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint size = 2; size <= get_local_size(0); size <<= 1)
    for (uint step = size >> 1; step > 0; step >>= 1) {
      uint mine = keys[l], other = keys[l ^ step];
      bool keep_least = ((l & size) == 0) == ((l & step) == 0);
      barrier(CLK_LOCAL_MEM_FENCE);
      keys[l] = keep_least ? min(mine, other) : max(mine, other);
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  out[get_global_id(0)] = keys[l];
}

kernel void stencil_3d(global double* out, global const double* in, int n) {
  int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1, i = (z * n + y) * n + x;
  out[i] = 0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
}

typedef struct { float x, y, z, vx, vy, vz; } Particle;

kernel void move_particles(global Particle* out, global const Particle* in, float dt) {
  size_t i = get_global_id(0);
  Particle p = in[i];
  p.vy -= 9.81f * dt;
  p.x += p.vx * dt; p.y += p.vy * dt; p.z += p.vz * dt;
  if (p.y < 0.05f) { p.y = 0.1f - p.y; p.vy *= -0.8f; }
  out[i] = p;
}

kernel void median_5x5(global float* out, global const float* in, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float window[25];
  for (int j = 0; j < 5; j++)
    for (int i = 0; i < 5; i++) window[j * 5 + i] = in[clamp(y + j - 2, 0, n - 1) * n + clamp(x + i - 2, 0, n - 1)];
  for (int i = 0; i <= 12; i++)
    for (int j = i + 1; j < 25; j++) {
      float low = fmin(window[i], window[j]);
      window[j] = fmax(window[i], window[j]);
      window[i] = low;
    }
  out[y * n + x] = window[12];
}

kernel void transpose_tiled(global float* out, global const float* in, int n) {
  local float tile[16][17];
  int x = get_local_id(0), y = get_local_id(1), gx = get_group_id(0) * 16, gy = get_group_id(1) * 16;
  tile[y][x] = in[(gy + y) * n + gx + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(gx + y) * n + gy + x] = tile[x][y];
}

kernel void monte_carlo(global float* mean, int paths) {
  uint state = get_global_id(0) * 2654435761u + 1;
  float sum = 0.0f;
  for (int p = 0; p < paths; p++) {
    state = state * 1664525u + 1013904223u;
    float u = ((state >> 8) + 1) / 16777217.0f;
    state = state * 1664525u + 1013904223u;
    float normal = sqrt(-2.0f * log(u)) * cos(6.2831853f * (state >> 8) / 16777216.0f);
    sum += fmax(100.0f * exp(0.01f + 0.2f * normal) - 100.0f, 0.0f);
  }
  mean[get_global_id(0)] = sum / paths;
}

kernel void matrix_vector(global float* y, global const float* a, global const float* x, int columns) {
  int row = get_global_id(0);
  float sum = 0.0f;
  for (int j = 0; j < columns; j++) sum += a[row * columns + j] * x[j];
  y[row] = sum;
}
