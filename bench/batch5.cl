// Kernels of other kinds, fifth batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void halve_image(global ushort* out, global const ushort* in, int width) {
  int x = get_global_id(0), y = get_global_id(1);
  global const ushort* top = in + 2 * y * width + 2 * x;
  out[y * (width / 2) + x] = (top[0] + top[1] + top[width] + top[width + 1] + 2) / 4;
}

kernel void dilate(global uchar* out, global const uchar* in, int width, int height, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  uchar most = 0;
  for (int v = max(y - radius, 0); v <= min(y + radius, height - 1); v++)
    for (int d = -radius; d <= radius; d++) most = max(most, in[v * width + clamp(x + d, 0, width - 1)]);
  out[y * width + x] = most;
}

kernel void bloom_lookup(global uchar* found, global const uint* keys, global const uint* bits, uint mask) {
  uint key = keys[get_global_id(0)], all = 1;
  for (uint k = 0; k < 5; k++) {
    key = (key ^ (key >> 15)) * 0x2c1b3c6du + k;
    all &= bits[(key >> 5) & mask] >> (key & 15);
  }
  found[get_global_id(0)] = all & 1;
}

kernel void odd_even_pass(global uint* out, global const uint* in, int phase, int count) {
  int i = 2 * get_global_id(0) + phase;
  if (i + 1 < count) {
    uint a = in[i], b = in[i + 1];
    out[i] = min(a, b);
    out[i + 1] = max(a, b);
  }
}

kernel void lorenz_rk4(global double* out, global const double* start, int steps, int count) {
  int i = get_global_id(0);
  double3 p = (double3)(start[i], start[count + i], 20.0), k[4];
  for (int s = 0; s < steps; s++) {
    for (int stage = 0; stage < 4; stage++) {
      double3 q = stage == 0 ? p : p + (stage == 3 ? 0.002 : 0.001) * k[stage - 1];
      k[stage] = (double3)(10.0 * (q.y - q.x), q.x * (28.0 - q.z) - q.y, q.x * q.y - 8.0 / 3 * q.z);
    }
    p += 0.002 / 6 * (k[0] + 2.0 * k[1] + 2.0 * k[2] + k[3]);
  }
  out[i] = length(p);
}

kernel void tridiagonal(global float* x, global const float* diagonal, global const float* right, int systems, int size) {
  int i = get_global_id(0);
  float upper[64], value[64];
  for (int r = 0; r < size; r++) {
    float pivot = 3.0f + diagonal[r * systems + i] - (r > 0 ? upper[r - 1] : 0.0f);
    upper[r] = 1.0f / pivot;
    value[r] = (right[r * systems + i] - (r > 0 ? value[r - 1] : 0.0f)) / pivot;
  }
  for (int r = size - 2; r >= 0; r--) value[r] -= upper[r] * value[r + 1];
  for (int r = 0; r < size; r++) x[r * systems + i] = value[r];
}

kernel void layer_norm(global float* out, global const float* in, int width) {
  local float sums[64], squares[64];
  int l = get_local_id(0), first = get_group_id(0) * width;
  float sum = 0.0f, square = 0.0f;
  for (int j = l; j < width; j += 64) { sum += in[first + j]; square += in[first + j] * in[first + j]; }
  sums[l] = sum; squares[l] = square;
  for (int s = 32; s > 0; s /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < s) { sums[l] += sums[l + s]; squares[l] += squares[l + s]; }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float mean = sums[0] / width, scale = rsqrt(squares[0] / width - mean * mean + 1e-5f);
  for (int j = l; j < width; j += 64) out[first + j] = 2.0f + (in[first + j] - mean) * scale;
}

kernel void tiled_blur(global float* out, global const float* in, int n) {
  local float tile[18][18];
  int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16 - 1, top = get_group_id(1) * 16 - 1;
  for (int j = y; j < 18; j += 16)
    for (int i = x; i < 18; i += 16) tile[j][i] = in[clamp(top + j, 0, n - 1) * n + clamp(left + i, 0, n - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0.0f;
  for (int j = 0; j < 3; j++)
    for (int i = 0; i < 3; i++) sum += tile[y + j][x + i];
  out[get_global_id(1) * n + get_global_id(0)] = sum / 9.0f;
}
